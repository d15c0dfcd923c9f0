// The floor under the cost of a sample: a perf_events signal whose handler only counts. See SampleCost.java.

#define _GNU_SOURCE
#include <fcntl.h>
#include <jni.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void count(int number) {
    (void)number;
    signals++;
}

// Where perf_events are forbidden, says so and leaves the count at zero.
JNIEXPORT void JNICALL Java_SampleCost_startSignals(JNIEnv *env, jclass class, jlong period) {
    (void)env;
    (void)class;
    struct sigaction action = {.sa_handler = count, .sa_flags = SA_RESTART};
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = (pid_t)syscall(SYS_gettid)};
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (__u64)period,
        .exclude_kernel = 1,
    };
    int counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (counter < 0 || sigaction(SIGPROF, &action, NULL) < 0 || fcntl(counter, F_SETOWN_EX, &owner) < 0 ||
        fcntl(counter, F_SETSIG, SIGPROF) < 0 || fcntl(counter, F_SETFL, O_ASYNC) < 0) {
        perror("cannot start perf_events signals");
    }
}

JNIEXPORT jlong JNICALL Java_SampleCost_signalCount(JNIEnv *env, jclass class) {
    (void)env;
    (void)class;
    return signals;
}
