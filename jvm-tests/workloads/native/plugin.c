/* The native half of Plugin.java. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>

static void *found(JNIEnv *env, void *address) {
    if (address == NULL) {
        (*env)->FatalError(env, dlerror());
    }
    return address;
}

JNIEXPORT jlong JNICALL Java_Plugin_open(JNIEnv *env, jclass owner, jstring path) {
    (void)owner;
    const char *text = (*env)->GetStringUTFChars(env, path, NULL);
    void *library = found(env, dlopen(text, RTLD_LAZY));
    (*env)->ReleaseStringUTFChars(env, path, text);
    return (intptr_t)library;
}

JNIEXPORT jlong JNICALL Java_Plugin_call(JNIEnv *env, jclass owner, jlong library, jstring name,
                                         jlong argument) {
    (void)owner;
    const char *text = (*env)->GetStringUTFChars(env, name, NULL);
    long (*function)(long) = found(env, dlsym((void *)(intptr_t)library, text));
    (*env)->ReleaseStringUTFChars(env, name, text);
    return function(argument);
}

JNIEXPORT void JNICALL Java_Plugin_close(JNIEnv *env, jclass owner, jlong library) {
    (void)env;
    (void)owner;
    dlclose((void *)(intptr_t)library);
}
