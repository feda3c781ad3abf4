/* The environment that attaches the shims to a command. */
#include "launcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOOKS "libtmpc_hooks.so"

/* The command may change its folder. */
static char *absolute(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (!resolved) quit("%s: %s", path, strerror(errno));
    return resolved;
}

static const char *joined(const char *first, const char *second)
{
    if (!first || !*first) return second;
    return second && *second ? formatted("%s:%s", first, second) : first;
}

/* An outer run's hooks would count everything twice. */
static const char *others_in(const char *variable)
{
    const char *kept = NULL;
    char *rest = getenv(variable) ? formatted("%s", getenv(variable)) : NULL;
    for (const char *each; (each = strsep(&rest, strcmp(variable, "LD_PRELOAD") ? ":" : ": "));)
        if (!strstr(each, HOOKS)) kept = joined(kept, each);
    return kept;
}

static const char *listable(const char *path, int index)
{
    const char *library = absolute(path);
    if (!splits_a_list(library)) return library;
    return scratch_link(library,
                        formatted("%d-%s", index, strstr(library, HOOKS) ? HOOKS : "lib.so"));
}

/* Where CMake puts it, or else pip. */
static const char *link_proxy(void)
{
    const char *path = formatted("%s/proxy/libOpenCL.so", tmpc_own_folder());
    if (access(path, F_OK)) path = formatted("%s/libtmpc_proxy.so", tmpc_own_folder());
    scratch_link(path = absolute(path), "libOpenCL.so.1");
    return scratch_link(path, "libOpenCL.so");
}

static char *driver_setting(const char *driver)
{
    char *resolved = realpath(driver, NULL);
    if (!resolved) quit("TMPC_OPENCL: %s: no such file", driver);
    return formatted("TMPC_OPENCL=%s", resolved);
}

char **shim_settings(const options *given, const char *plan, const char *status)
{
    static char *settings[7];
    char **next = settings;
    const char *fallback = formatted("%s/" HOOKS, tmpc_own_folder());
    const char *const *libraries = given->preload_count ? given->preloads : &fallback;
    /* Last in both lists: a sanitizer's preload must come first, and the last layer is on top. */
    const char *preloads = others_in("LD_PRELOAD"), *layers = others_in("OPENCL_LAYERS");
    for (int i = 0; i == 0 || i < given->preload_count; i++) {
        const char *library = listable(libraries[i], i);
        preloads = joined(preloads, library);
        if (strstr(strrchr(library, '/'), "tmpc_hooks")) layers = joined(layers, library);
    }
    if (given->uses_proxy) {
        /* Once loaded it answers to its SONAME, whatever search path the command sets. */
        preloads = joined(preloads, link_proxy());
        const char *driver = getenv("TMPC_OPENCL"), *search = getenv("LD_LIBRARY_PATH");
        *next++ = formatted("LD_LIBRARY_PATH=%s", joined(scratch_folder(), search));
        if (driver && *driver) *next++ = driver_setting(driver);
    }
    *next++ = formatted("TMPC_PLAN=%s", absolute(plan));
    *next++ = formatted("TMPC_STATUS=%s", status);
    *next++ = formatted("LD_PRELOAD=%s", preloads);
    if (layers) *next = formatted("OPENCL_LAYERS=%s", layers);
    return settings;
}

const char *shim_counting_plan(const tmpc_plan *plan)
{
    const char *token_end = tmpc_plan_text(plan, "opencl.token_end", "read");
    return scratch_file(
        formatted("tmpc-plan\t1\nshadow\t1\nhooks\ttokens\nopencl.token_end\t%s\n", token_end),
        0644);
}
