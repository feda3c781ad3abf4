/* What the back ends share. */
#include "parts.h"

#include <stdlib.h>

void *tmpc_part_new(size_t size, void (*close)(void *context))
{
    tmpc_part *part = calloc(1, size);
    if (part) part->close = close;
    return part;
}

void tmpc_part_close(tmpc_part *part)
{
    if (part) part->close(part);
    free(part);
}

const char *tmpc_bad_row(char *error, const char *key, const char *expected)
{
    return tmpc_say(error, "the plan's `%s` must be %s; make the plan again from `tmpc probe`", key,
                    expected);
}
