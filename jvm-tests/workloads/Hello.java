/** Shows that the application ran. */
public final class Hello {
    public static void main(String[] args) {
        System.out.println("hello");
    }
}
