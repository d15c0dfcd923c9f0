/** Usage: LoadAgent PID LIBRARY OPTIONS. By reflection, because JDK 8 keeps the attach API in tools.jar. */
public class LoadAgent {
    public static void main(String[] args) throws ReflectiveOperationException {
        Class<?> api = Class.forName("com.sun.tools.attach.VirtualMachine");
        Object jvm = api.getMethod("attach", String.class).invoke(null, args[0]);
        api.getMethod("loadAgentPath", String.class, String.class).invoke(jvm, args[1], args[2]);
        api.getMethod("detach").invoke(jvm);
    }
}
