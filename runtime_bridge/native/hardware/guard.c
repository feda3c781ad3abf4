#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

/* A device has several paths in sysfs, and one key. */
static void make_key(const char *id, char key[TMPC_KEY_BYTES])
{
    char *resolved = id[0] == '/' ? realpath(id, NULL) : NULL;
    const char *name = resolved ? resolved : id;
    snprintf(key, TMPC_KEY_BYTES, "%016" PRIx64, tmpc_hash(0, name, strlen(name)));
    free(resolved);
}

const char *tmpc_device_lock(tmpc_handle *lock, const char *id, char *error)
{
    if (id[0] != '/' || tmpc_handle_open(lock, AT_FDCWD, id, O_RDONLY | O_NONBLOCK) ||
        flock(tmpc_handle_fd(lock), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return NULL;
    return tmpc_say(
        error, "%s: is in use by another user's governor, or in another's group; stop that first",
        id);
}

static int folder_of(const tmpc_guard *guard) { return tmpc_handle_fd(&guard->folder); }

static const char *lock(tmpc_guard *guard, char *error)
{
    long owner = 0;
    int folder;
    if (tmpc_state_open(&folder, error)) return error;
    int code = tmpc_handle_keep(&guard->folder, folder);
    if (!code) code = tmpc_state_lock(&guard->lock, folder_of(guard), guard->key, &owner);
    if (code == EWOULDBLOCK)
        return tmpc_say(error,
                        "%s: is in use by another governor (process %ld); stop that first, or let "
                        "one `tmpc serve` govern both programs",
                        guard->id, owner);
    if (code) return tmpc_node_error(error, guard->id, "locked", code);
    return tmpc_device_lock(&guard->device_lock, guard->id, error);
}

const char *tmpc_guard_open(tmpc_guard *guard, const char *id, char *error)
{
    *guard = (tmpc_guard){.id = id};
    make_key(id, guard->key);
    if (lock(guard, error) || tmpc_journal_recover(folder_of(guard), guard->key, error)) {
        tmpc_guard_close(guard);
        return error;
    }
    return NULL;
}

const char *tmpc_guard_arm(tmpc_guard *guard, char *error)
{
    if (!guard->lock.is_open)
        return tmpc_say(error, "%s: belongs to the parent of this forked process", guard->id);
    if (guard->journal.is_short) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    if (tmpc_guard_check(guard, error) || tmpc_watcher_arm(guard, error) ||
        tmpc_journal_save(&guard->journal, folder_of(guard), guard->key, error)) {
        if (!guard->is_armed) tmpc_watcher_disarm(guard);
        return error;
    }
    guard->is_armed = true;
    return NULL;
}

const char *tmpc_guard_check(const tmpc_guard *guard, char *error)
{
    const tmpc_handle *lifeline = guard->watcher.is_open ? &guard->watcher : &guard->lock;
    if (!lifeline->is_open || tmpc_handle_fd(lifeline) >= 0) return NULL;
    return tmpc_say(error, "%s: is no longer guarded: " TMPC_HANDLE_LOST, guard->id);
}

void tmpc_guard_disarm(tmpc_guard *guard)
{
    tmpc_journal_remove(folder_of(guard), guard->key);
    tmpc_watcher_disarm(guard);
    guard->is_armed = false;
}

const char *tmpc_guard_restore(tmpc_guard *guard, char *error)
{
    if (!guard->is_armed || !guard->lock.is_open) return NULL;
    if (tmpc_journal_replay(&guard->journal, error)) return error;
    tmpc_guard_disarm(guard);
    return NULL;
}

void tmpc_guard_close(tmpc_guard *guard)
{
    char ignored[TMPC_MESSAGE_BYTES];
    if (!guard->id) return;
    /* If it fails, as when the host has given up root, the watcher keeps the lock and tries. */
    bool is_restored = !tmpc_guard_restore(guard, ignored);
    tmpc_handle_close(&guard->watcher);
    tmpc_state_unlock(&guard->device_lock);
    (is_restored ? tmpc_state_unlock : tmpc_handle_close)(&guard->lock);
    tmpc_handle_close(&guard->folder);
    tmpc_journal_free(&guard->journal);
    *guard = (tmpc_guard){0};
}
