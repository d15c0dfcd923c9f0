/*
 * A program that is no JVM. Its arguments are steps:
 *   open=LIBRARY   loads the profiler's library; without this step, it must have been preloaded
 *   do=OPTIONS     executes a command, and prints its output or its error
 *   burn           computes for 200 ms
 *   leak           leaks 3 MB
 *   event          emits three events of its own, and one that is too long
 *   java=LIBJVM    creates a JVM, with CLASSPATH as its class path, and calls Cpu.burn for 200 ms
 */
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "asprof.h"
#include "burn.h"

#define FIND(name) ((name##_t)found(dlsym(library, #name)))

static void *library;
static void *volatile sink;

static void *found(void *address) {
    if (address == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return address;
}

static void print(const char *text, size_t size) {
    fwrite(text, 1, size, stdout);
}

static void report(asprof_error_t error) {
    if (error != NULL) {
        printf("error: %s\n", FIND(asprof_error_str)(error));
    }
}

void compute(void) {
    asprof_thread_local_data *data = FIND(asprof_get_thread_local_data)();
    uint64_t before = data->sample_counter;
    printf("burned=%ld\n", burn(200000000));
    printf("sampled=%d\n", data->sample_counter != before);
}

void leak(void) {
    sink = malloc(3000000);
}

static void emit(void) {
    static const uint8_t data[ASPROF_MAX_JFR_EVENT_LENGTH + 1];
    asprof_jfr_event_key key = FIND(asprof_register_jfr_event)("checkpoint");
    const size_t sizes[] = {0, 5, sizeof data - 1, sizeof data};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        report(FIND(asprof_emit_jfr_event)(key, data, sizes[i]));
    }
}

static void run_java(const char *path) {
    jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) = found(dlsym(found(dlopen(path, RTLD_NOW)), "JNI_CreateJavaVM"));
    char class_path[4096];
    snprintf(class_path, sizeof class_path, "-Djava.class.path=%s", getenv("CLASSPATH"));
    JavaVMOption option = {.optionString = class_path};
    JavaVMInitArgs arguments = {.version = JNI_VERSION_1_8, .nOptions = 1, .options = &option};
    JavaVM *vm;
    JNIEnv *env;
    if (create(&vm, &env, &arguments) != JNI_OK) {
        exit(1);
    }
    jclass cpu = (*env)->FindClass(env, "Cpu");
    jmethodID method = (*env)->GetStaticMethodID(env, cpu, "burn", "(J)J");
    printf("java=%ld\n", (long)(*env)->CallStaticLongMethod(env, cpu, method, (jlong)200000000));
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        char *value = words[i];
        const char *step = strsep(&value, "=");
        if (strcmp(step, "open") == 0) {
            library = found(dlopen(value, RTLD_NOW));
            FIND(asprof_init)();
        } else if (strcmp(step, "do") == 0) {
            report(FIND(asprof_execute)(value, print));
        } else if (strcmp(step, "burn") == 0) {
            compute();
        } else if (strcmp(step, "leak") == 0) {
            leak();
        } else if (strcmp(step, "event") == 0) {
            emit();
        } else {
            run_java(value);
        }
    }
    return 0;
}
