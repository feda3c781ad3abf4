/* Other power managers, which may write to a file clock's nodes while tmpc holds it. What they set
 * becomes the stock setting, so that neither a switch nor the restoring undoes it. */
#ifndef TMPC_OTHERS_H
#define TMPC_OTHERS_H

#include "member.h"

typedef struct {
    tmpc_member *first;
    tmpc_handle writes; /* inotify, since a node's reading may not show a write */
    int mode_watch;
    bool have_taken_over; /* by a new power mode, or a node such as the governor */
} tmpc_others;

/* Without inotify, only their ceilings are seen. */
void tmpc_others_open(tmpc_others *others, tmpc_member *first);
void tmpc_others_close(tmpc_others *others);

/* Call it once the clock is taken, since some nodes exist only then. */
void tmpc_others_watch(tmpc_others *others);

/* Takes in all that they have done, and moves the clock within their new limits. */
const char *tmpc_others_heed(tmpc_others *others, char *error);

/* Only whether they have taken over. It writes to no node. */
const char *tmpc_others_heed_takeover(tmpc_others *others, char *error);

/* `tmpc_member_move`, whose writes are then not taken for theirs. */
const char *tmpc_others_move(tmpc_others *others, tmpc_member *m, int32_t level, char *error);

#endif
