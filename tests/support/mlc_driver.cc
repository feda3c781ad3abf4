// Calls tmpc_mlc.h in the order that MLC-LLM's patched engine does, and prints what a session is
// told: a step as [phase tokens+context], a token as t, and a line for each request.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

// Enough of TVM to compile against. With token hooks, none of it runs.
enum { kDLCPU, kTVMPackedFuncHandle, kTVMNDArrayHandle, kTVMDLTensorHandle };
struct DLDevice {
    int device_type, device_id;
};
struct DLTensor {
    int64_t *shape, ndim;
};
int TVMSynchronize(int, int, void *);
const char *TVMGetLastError();
namespace tvm::runtime
{
struct TVMRetValue;
struct TVMArgs {
    struct {
        const char *v_str;
    } * values;
    int *type_codes;
    int size() const;
    const DLTensor *operator[](int) const;
};
struct PackedFunc {
    template <class Function> PackedFunc(Function) {}
    void operator()(PackedFunc);
};
struct Module {
    PackedFunc GetFunction(const char *);
};
} // namespace tvm::runtime

#include "mlc/tmpc_mlc.h"

tmpc_session *tmpc_session_open_plan(const char *, const char *) { return (tmpc_session *)stdout; }
tmpc_hooks tmpc_session_hooks(const tmpc_session *) { return TMPC_HOOK_TOKENS; }
uint64_t tmpc_hash(uint64_t seed, const void *, size_t) { return seed; }
void tmpc_session_stop(tmpc_session *) {}
void tmpc_session_charge(tmpc_session *, double) {}
void tmpc_session_read_stats(tmpc_session *, tmpc_session_stats *) {}
void tmpc_session_request_start(tmpc_session *) {}
void tmpc_session_request_end(tmpc_session *) { puts(""); }
void tmpc_session_token_end(tmpc_session *) { putchar('t'); }
void tmpc_session_step_end(tmpc_session *, int32_t generated) { putchar(generated ? '?' : ']'); }
void tmpc_session_step_start(tmpc_session *, tmpc_phase phase, double tokens, double context,
                             uint64_t)
{
    printf("[%c%g+%g", phase == TMPC_PREFILL ? 'p' : 'd', tokens, context);
}

using namespace tmpc_mlc;

static void pass(tmpc_phase phase, int tokens, int context, const std::string &model, int kept,
                 bool sampler_reports = true)
{
    StepStart(phase, tokens, context, model);
    if (sampler_reports) TokenEnd();
    while (kept--) TokenKept();
}

static void request(std::function<void()> work)
{
    bool is_idle = false;
    Step step([&] { return is_idle; });
    work();
    is_idle = true;
}

int main()
{
    setenv("TMPC_MLC_PLAN", "device.plan", 1);
    const std::string small = "small", large = "large";
    request([&] {
        pass(TMPC_PREFILL, 64, 0, small, 0, false);
        pass(TMPC_PREFILL, 6, 64, small, 1);
        pass(TMPC_DECODE, 1, 70, small, 1);
    });
    request([&] {
        StepStart(TMPC_PREFILL, 5, 0, large);
        pass(TMPC_PREFILL, 5, 0, small, 1);
        for (int i = 0; i < 3; i++) pass(TMPC_DECODE, 1, 5 + i, small, 0);
        pass(TMPC_DECODE, 4, 5, large, 3, false);
        for (int i = 0; i < 3; i++) pass(TMPC_DECODE, 1, 8 + i, small, 0);
        pass(TMPC_DECODE, 4, 8, large, 1);
    });
    request([] {
        for (int i = 0; i < 2; i++) TokenEnd(), TokenKept();
    });
}
