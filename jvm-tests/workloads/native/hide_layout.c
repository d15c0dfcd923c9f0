/*
 * An agent that makes the JVM look unfamiliar to those after it, by editing the VMStructs table.
 * The option "Type::field" hides that field, and "Type::field=Type::other" gives it the offset of the other.
 */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static uint64_t exported(const char *name) { return *(uint64_t *)dlsym(RTLD_DEFAULT, name); }

static const char **type_of(uint64_t row) {
    return (const char **)(row + exported("gHotSpotVMStructEntryTypeNameOffset"));
}

static uint64_t *offset_of(uint64_t row) { return (uint64_t *)(row + exported("gHotSpotVMStructEntryOffsetOffset")); }

/* Returns the first row after `row` that has this name, or 0. The search starts at the top if `row` is 0. */
static uint64_t find(const char *wanted, uint64_t row) {
    uint64_t stride = exported("gHotSpotVMStructEntryArrayStride");
    uint64_t field = exported("gHotSpotVMStructEntryFieldNameOffset");
    for (row = row == 0 ? exported("gHotSpotVMStructs") : row + stride; *type_of(row) != NULL; row += stride) {
        char name[256];
        snprintf(name, sizeof name, "%s::%s", *type_of(row), *(const char **)(row + field));
        if (strcmp(name, wanted) == 0) {
            return row;
        }
    }
    return 0;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *option, void *reserved) {
    (void)vm;
    (void)reserved;
    char *name = strsep(&option, "=");
    uint64_t row = find(name, 0), other = option == NULL ? 0 : find(option, 0);
    if (row == 0 || (option != NULL && other == 0)) {
        return JNI_ERR;
    }
    for (; row != 0; row = find(name, row)) {
        if (other == 0) {
            *type_of(row) = "Hidden";
        } else {
            *offset_of(row) = *offset_of(other);
        }
    }
    return JNI_OK;
}
