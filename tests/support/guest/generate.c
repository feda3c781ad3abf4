/* Reports steps to the service without end, as a model that decodes would. */
#define _DEFAULT_SOURCE
#include <unistd.h>

#include "tmpc_session.h"

int main(void)
{
    tmpc_session_options options = {.size = sizeof options, .service = "/run/tmpc.sock"};
    tmpc_session *session = tmpc_session_open(&options);
    for (;;) {
        tmpc_session_step_start(session, TMPC_DECODE, 1.0, 0.0, 0);
        usleep(50000);
    }
}
