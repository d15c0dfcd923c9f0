// The floor under any agent's cost to virtual threads: it takes a JVMTI environment, and asks for nothing.

#include <jvmti.h>

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)options;
    (void)reserved;
    jvmtiEnv *jvmti;
    return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2);
}
