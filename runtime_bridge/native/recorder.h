/* Writes the trace format of tmpc/trace.py, through a buffer of whole records. */
#ifndef TMPC_RECORDER_H
#define TMPC_RECORDER_H

#include "event.h"
#include "handles.h"
#include "tmpc_session.h"

/* All zeros is a recorder that drops everything, as does one that has failed. */
typedef struct {
    tmpc_handle file;
    int error; /* the errno that ended it */
    char path[256];
    size_t used;
    unsigned char buffer[1 << 16];
} recorder;

void tmpc_recorder_open(recorder *r, const tmpc_session_options *options);
/* An event as the governor announces it. */
void tmpc_recorder_add(recorder *r, const tmpc_event *event);
void tmpc_recorder_name(recorder *r, uint64_t kernel_id, const char *name);
void tmpc_recorder_flush(recorder *r);
void tmpc_recorder_close(recorder *r);

#endif
