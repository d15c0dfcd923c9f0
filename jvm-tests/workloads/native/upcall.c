/* The native half of Upcall.java. */
#include <jni.h>

static jmethodID apply;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void)reserved;
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    jclass operator = (*env)->FindClass(env, "java/util/function/LongUnaryOperator");
    apply = (*env)->GetMethodID(env, operator, "applyAsLong", "(J)J");
    return JNI_VERSION_1_8;
}

__attribute__((noipa)) static jlong call_back(JNIEnv *env, jobject callback, jlong argument) {
    return (*env)->CallLongMethod(env, callback, apply, argument);
}

JNIEXPORT jlong JNICALL Java_Upcall_through(JNIEnv *env, jclass owner, jobject callback, jlong argument) {
    (void)owner;
    return call_back(env, callback, argument);
}
