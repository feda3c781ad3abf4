/* The counts that a command's shims leave. */
#include "launcher.h"

#include <errno.h>
#include <string.h>

shim_status shim_status_create(const options *given)
{
    shim_status status = {scratch_file("", 0666),
                          given->status ? fopen(given->status, "we") : NULL};
    if (given->status && !status.copy)
        quit("%s: cannot be written: %s", given->status, strerror(errno));
    return status;
}

static bool describe(const char *line)
{
    char source[64];
    unsigned long long kernels, tokens, switches;
    if (sscanf(line, "1\t%63[^\t]\t%llu\t%llu\t%llu", source, &kernels, &tokens, &switches) != 4)
        return false;
    complain(formatted("%s: %llu kernels, %llu tokens, %llu clock switches", source, kernels,
                       tokens, switches));
    return true;
}

void shim_status_finish(const shim_status *status)
{
    char line[4 * TMPC_MESSAGE_BYTES];
    bool has_attached = false;
    FILE *file = fopen(status->path, "re");
    while (file && fgets(line, sizeof line, file)) {
        if (status->copy) fputs(line, status->copy);
        else has_attached |= describe(line);
    }
    if (file) fclose(file);
    if (status->copy && fclose(status->copy)) complain("--status: cannot be written");
    if (!status->copy && !has_attached)
        complain("no hook saw any work; link the program's llama.cpp or OpenCL dynamically, or "
                 "try --proxy");
}
