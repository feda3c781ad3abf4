/* Keeps a setting from outliving its owner: a lock, a journal of how to undo it, and a watcher
 * process that replays the journal if the owner dies. docs/restoring.md describes the files. */
#ifndef TMPC_GUARD_H
#define TMPC_GUARD_H

#include "nodes.h"

#include <sys/types.h>

#define TMPC_MAX_JOURNAL_BYTES (1 << 20)
#define TMPC_KEY_BYTES 17 /* 16 hexadecimal digits, which name a guard's files */

/* ---- journal.c ---- */

/* A journal is a plan, built in memory. Zeros are an empty one. */
typedef struct {
    char *text;
    size_t size;
    bool is_short; /* memory ran out */
} tmpc_journal;

void tmpc_journal_start(tmpc_journal *journal, const char *id);

/* Adds a step: "write" PATH TEXT, or "nvml" LIBRARY INDEX. */
void tmpc_journal_add(tmpc_journal *journal, const char *kind, const char *target,
                      const char *value);
void tmpc_journal_free(tmpc_journal *journal);
const char *tmpc_journal_save(const tmpc_journal *journal, int folder, const char *key,
                              char *error);
void tmpc_journal_remove(int folder, const char *key);

/* Tries every step, and reports the first that failed. */
const char *tmpc_journal_replay(const tmpc_journal *journal, char *error);

/* Copies the id in a saved journal. False if there is none, or it is from before a reboot. */
bool tmpc_journal_peek(int folder, const char *key, char id[TMPC_MESSAGE_BYTES]);

/* Replays a saved journal, if there is one, and removes it unless that fails. Hold its lock. */
const char *tmpc_journal_recover(int folder, const char *key, char *error);

/* ---- state.c ---- */

/* This user's folder of locks and journals. The result may lie in `buffer`. */
const char *tmpc_state_path(char buffer[TMPC_NODE_BYTES]);

/* Opens that folder, and makes it if need be. */
const char *tmpc_state_open(int *folder, char *error);

/* Returns 0, or an errno: EWOULDBLOCK if the process `owner` has the lock. */
int tmpc_state_lock(tmpc_handle *lock, int folder, const char *key, long *owner);
void tmpc_state_unlock(tmpc_handle *lock);

typedef enum { TMPC_RESTORED, TMPC_IN_USE, TMPC_NOT_RESTORED } tmpc_outcome;

/* Restores all that this user's dead runs left. `text` is an id, or a failure's message. */
typedef void tmpc_restore_report(void *context, tmpc_outcome outcome, const char *text);
void tmpc_restore_all(tmpc_restore_report *report, void *context);

/* ---- guard.c ---- */

typedef struct {
    const char *id;
    char key[TMPC_KEY_BYTES];
    tmpc_handle folder, lock, device_lock, watcher;
    tmpc_journal journal;
    bool is_armed; /* a journal is saved, so settings may differ from the stock ones */
} tmpc_guard;

/* Locks a device's own path, if it can be. That holds against users with other state folders. */
const char *tmpc_device_lock(tmpc_handle *lock, const char *id, char *error);

/* Locks `id`, which must outlive the guard, and undoes what a dead run left of it. */
const char *tmpc_guard_open(tmpc_guard *guard, const char *id, char *error);

/* Saves `guard->journal`, under watch. Call it before the first write. */
const char *tmpc_guard_arm(tmpc_guard *guard, char *error);

/* Fails if the host has closed the watcher's socket. The watcher has then undone the settings. */
const char *tmpc_guard_check(const tmpc_guard *guard, char *error);

/* Drops the journal, when the write that it was for changed nothing. */
void tmpc_guard_disarm(tmpc_guard *guard);
const char *tmpc_guard_restore(tmpc_guard *guard, char *error);

/* Restores and unlocks. A guard of zeros, or one in a forked child, touches no device. */
void tmpc_guard_close(tmpc_guard *guard);

/* ---- watcher.c ---- */

/* The folder of the library or program that holds this code. */
const char *tmpc_own_folder(void);

/* Hands `guard->journal` to the watcher, which is started if there is none. */
const char *tmpc_watcher_arm(tmpc_guard *guard, char *error);
void tmpc_watcher_disarm(tmpc_guard *guard);

/* What both sides go by. */
#define WATCHER_READY '2' /* its first message: the version of this protocol */
enum { WATCHER_SOCKET_FD = 3, WATCHER_LOCK_FD, WATCHER_FOLDER_FD, WATCHER_FIRST_FREE_FD };
ssize_t tmpc_watcher_receive(int socket, char *bytes, size_t room);

#endif
