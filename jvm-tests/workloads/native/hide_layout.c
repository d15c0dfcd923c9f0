/* An agent that makes the JVM look unfamiliar to those after it: the type in its option gets no exported fields. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <string.h>

static uint64_t exported(const char *name) { return *(uint64_t *)dlsym(RTLD_DEFAULT, name); }

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *type, void *reserved) {
    (void)vm;
    (void)reserved;
    jint result = JNI_ERR;
    uint64_t field = exported("gHotSpotVMStructs") + exported("gHotSpotVMStructEntryTypeNameOffset");
    for (; *(const char **)field != NULL; field += exported("gHotSpotVMStructEntryArrayStride")) {
        if (strcmp(*(const char **)field, type) == 0) {
            *(const char **)field = "Hidden";
            result = JNI_OK;
        }
    }
    return result;
}
