/* The instrument for MLC-LLM 0.19, whose TVM has the PackedFunc interface. C++17, header only.
 * mlc-llm-0.19.patch attaches it. It follows the plan named by $TMPC_MLC_PLAN, and with no plan it
 * does nothing. adapters/relax.py has the same rules for later versions of TVM. */
#ifndef TMPC_MLC_H
#define TMPC_MLC_H

#include <tvm/runtime/c_runtime_api.h>
#include <tvm/runtime/module.h>
#include <tvm/runtime/packed_func.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "tmpc_session.h"

namespace tmpc_mlc
{
namespace detail
{

constexpr int64_t kLaunchesPerWait = 16; // about one layer
constexpr int64_t kNames = 2048;

// It is stopped at exit and never freed, since the engine's thread may outlive main.
inline tmpc_session *Session()
{
    static tmpc_session *const session = []() -> tmpc_session * {
        const char *plan = std::getenv("TMPC_MLC_PLAN");
        if (!plan || !*plan) return nullptr;
        std::atexit([] { tmpc_session_stop(Session()); });
        return tmpc_session_open_plan(plan, "MLC-LLM");
    }();
    return session;
}

inline bool DoesWork(const char *name)
{
    if (std::strncmp(name, "vm.builtin.", 11)) return std::strncmp(name, "shape_func", 10) != 0;
    for (const char *part : {"call_tir_dyn", "run_or_capture", "_attention", "_append", "_update",
                             "merge_attn", "rnn_state_"})
        if (std::strstr(name, part)) return true;
    return false;
}

// What this thread's engine is doing.
inline thread_local struct {
    const void *target; // the request's first model; any other drafts for it
    bool in_step;
} engine;

// The launches of the token that this thread is making.
class Token
{
  public:
    static Token &OfThisThread()
    {
        static thread_local Token token;
        return token;
    }

    // The VM passes the function, its name, whether it is yet to run, its result, its arguments.
    void OnCall(const tvm::runtime::TVMArgs &call, DLDevice device)
    {
        if (stopped_) return;
        const char *name = call.values[1].v_str;
        bool before = call[2];
        if (before && running_.empty() && call.type_codes[0] == kTVMPackedFuncHandle)
            Before(name, call, device);
        else if (!before && running_ == name) After(device); // calls within it are part of it
    }

    // Returns whether it had any launches.
    bool Settle()
    {
        tmpc_session_charge(Session(), std::exchange(spent_s_, 0.0));
        tmpc_session_stats stats = {};
        stats.size = sizeof stats;
        tmpc_session_read_stats(Session(), &stats);
        stopped_ = stats.failure[0] != '\0';
        running_.clear();
        return std::exchange(launches_, 0) > 0 || stopped_;
    }

  private:
    void Before(const char *name, const tvm::runtime::TVMArgs &call, DLDevice device)
    {
        double began_s = tmpc_now_s();
        bool starts_kernel = false;
        if (DoesWork(name)) {
            if (launches_ == 0) Begin(call, device);
            starts_kernel = launches_++ % group_ == 0;
            running_ = name;
        }
        uint64_t id = starts_kernel ? Identify(name) : 0;
        spent_s_ += tmpc_now_s() - began_s;
        if (starts_kernel && Wait(device)) tmpc_session_kernel_start(Session(), id);
    }

    void After(DLDevice device)
    {
        running_.clear();
        if (launches_ % group_ == 0 && Wait(device)) tmpc_session_kernel_end(Session());
    }

    // The shape of the first kernel's output tells a prefill from a decode.
    void Begin(const tvm::runtime::TVMArgs &call, DLDevice device)
    {
        bool every_launch = tmpc_session_hooks(Session()) == TMPC_HOOK_SYNCHRONOUS;
        group_ = every_launch || device.device_type == kDLCPU ? 1 : kLaunchesPerWait;
        for (int i = 4; i < call.size(); i++) {
            int type = call.type_codes[i];
            if (type != kTVMNDArrayHandle && type != kTVMDLTensorHandle) continue;
            const DLTensor *tensor = call[i];
            batch_ = tmpc_hash(0, tensor->shape, tensor->ndim * sizeof *tensor->shape);
        }
    }

    // Every layer has the same names, so the id has the launch's place too.
    uint64_t Identify(const char *name)
    {
        uint64_t id = tmpc_hash(batch_, name, std::strlen(name));
        id = tmpc_hash(id, &launches_, sizeof launches_);
        if (std::exchange(named_[launches_ % kNames], id) != id)
            tmpc_session_name(Session(), id, name);
        return id;
    }

    // The VM sees only submission, so a true boundary needs the queue to be empty.
    bool Wait(DLDevice device)
    {
        if (TVMSynchronize(device.device_type, device.device_id, nullptr) == 0) return true;
        tmpc_session_fail(Session(), TVMGetLastError());
        stopped_ = true;
        return false;
    }

    std::string running_;
    int64_t launches_ = 0, group_ = 1;
    uint64_t batch_ = 0, named_[kNames] = {};
    double spent_s_ = 0.0;
    bool stopped_ = false;
};

inline bool WantsKernels()
{
    return Session() && tmpc_session_hooks(Session()) != TMPC_HOOK_TOKENS;
}

inline void EndStep()
{
    if (std::exchange(engine.in_step, false)) tmpc_session_step_end(Session(), 0);
}

} // namespace detail

// Call it on a VM that has just been initialised.
inline void Attach(tvm::runtime::Module vm, DLDevice device)
{
    if (!detail::WantsKernels()) return;
    // The result is left empty, since a 1 would make the VM skip the call.
    auto instrument = [device](tvm::runtime::TVMArgs call, tvm::runtime::TVMRetValue *) {
        detail::Token::OfThisThread().OnCall(call, device);
    };
    vm.GetFunction("set_instrument")(tvm::runtime::PackedFunc(instrument));
}

// Call it as a pass over a model begins, with the model's own member that names its folder. A
// draft's passes are over before a clock could switch, so they are no steps.
inline void StepStart(tmpc_phase phase, int tokens, int context, const std::string &model)
{
    if (!detail::engine.target) detail::engine.target = &model;
    if (!detail::Session() || detail::engine.target != &model) return;
    detail::EndStep();
    detail::engine.in_step = true;
    tmpc_session_step_start(detail::Session(), phase, tokens, context,
                            tmpc_hash(0, model.data(), model.size()));
}

// Call it when the host has waited for a pass's probabilities. With no steps, that is a token.
inline void TokenEnd()
{
    static std::once_flag complaint;
    if (!detail::Session()) return;
    if (!detail::Token::OfThisThread().Settle() && detail::WantsKernels())
        std::call_once(complaint, std::fputs,
                       "tmpc: a token ended with no kernel seen; with several GPUs, export the "
                       "plan with --hooks tokens\n",
                       stderr);
    if (detail::engine.target) detail::EndStep();
    else tmpc_session_token_end(detail::Session());
}

// Call it for each token that joins a reply. A prompt's early chunks give none, and a draft
// several.
inline void TokenKept()
{
    if (!detail::Session() || !detail::engine.target) return;
    if (detail::engine.in_step) TokenEnd(); // the GPU's sampler has its own wait for a draft
    tmpc_session_token_end(detail::Session());
}

// Lives for one step of the engine, and marks the ends of requests.
class Step
{
  public:
    explicit Step(std::function<bool()> is_idle) : is_idle_(std::move(is_idle))
    {
        if (!is_idle_()) tmpc_session_request_start(detail::Session());
    }

    ~Step()
    {
        if (!detail::Session() || !is_idle_()) return;
        detail::Token::OfThisThread().Settle();
        detail::engine = {};
        tmpc_session_request_end(detail::Session());
    }

  private:
    std::function<bool()> is_idle_;
};

} // namespace tmpc_mlc
#endif
