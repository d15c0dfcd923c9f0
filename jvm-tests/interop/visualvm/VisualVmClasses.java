import java.io.File;
import java.io.IOException;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;
import org.graalvm.visualvm.lib.jfluid.heap.JavaClass;

/** Usage: VisualVmClasses DUMP. Prints each class's reachable objects, their shallow and retained size, and its name. */
public final class VisualVmClasses {
    public static void main(String[] args) throws IOException {
        Heap heap = HeapFactory.createHeap(new File(args[0]));
        for (JavaClass type : heap.getAllClasses()) {
            long count = 0;
            long shallow = 0;
            for (Instance object : type.getInstances()) {
                if (object.isGCRoot() || object.getNearestGCRootPointer() != null) {
                    count++;
                    shallow += object.getSize();
                }
            }
            System.out.println(count + " " + shallow + " " + type.getRetainedSizeByClass() + " " + type.getName());
        }
    }
}
