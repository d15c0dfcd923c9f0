/*
 * The C API of libprofiler.so. Its names and signatures are those of async-profiler's, so a program that was built for
 * either library runs with the other. Any thread may call these functions, but no signal handler.
 */
#ifndef JVMPROF_ASPROF_H
#define JVMPROF_ASPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes that asprof_emit_jfr_event takes. */
#define ASPROF_MAX_JFR_EVENT_LENGTH 2048

/* NULL means success. Any other value stays valid for as long as the process lives. */
typedef const char *asprof_error_t;
/* Receives what a command prints, on the thread that gave the command. The text does not end in a NUL. */
typedef void (*asprof_writer_t)(const char *text, size_t size);
/* Identifies a type of event. It is negative if the type could not be registered. */
typedef int asprof_jfr_event_key;

typedef struct {
    /* Changes whenever the thread is sampled. */
    volatile uint64_t sample_counter;
} asprof_thread_local_data;

/* Starts the agent, without profiling. The process may have a JVM, or create one later, or never. */
void asprof_init(void);

/* Executes options such as "start,event=cpu,file=out.jfr" or "stop". The writer may be NULL. */
asprof_error_t asprof_execute(const char *options, asprof_writer_t writer);

/* Returns the message of an error. */
const char *asprof_error_str(asprof_error_t error);

/* Returns the calling thread's data, or NULL if there is no room for it. */
asprof_thread_local_data *asprof_get_thread_local_data(void);

/* Returns the key for a name of up to 1,024 bytes. A process can have 4,096 names. */
asprof_jfr_event_key asprof_register_jfr_event(const char *name);

/* Writes a profiler.UserEvent into the JFR recording. It does nothing while no recording is on. */
asprof_error_t asprof_emit_jfr_event(asprof_jfr_event_key key, const uint8_t *data, size_t size);

/* The types of these functions, for callers that find them with dlsym. */
typedef void (*asprof_init_t)(void);
typedef asprof_error_t (*asprof_execute_t)(const char *, asprof_writer_t);
typedef const char *(*asprof_error_str_t)(asprof_error_t);
typedef asprof_thread_local_data *(*asprof_get_thread_local_data_t)(void);
typedef asprof_jfr_event_key (*asprof_register_jfr_event_t)(const char *);
typedef asprof_error_t (*asprof_emit_jfr_event_t)(asprof_jfr_event_key, const uint8_t *, size_t);

#ifdef __cplusplus
}
#endif

#endif
