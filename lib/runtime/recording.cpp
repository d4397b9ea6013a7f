#include <sluice/runtime/recording.hpp>

#include "runtime/capture.hpp"
#include "runtime/scope.hpp"

namespace sluice {
namespace detail {
namespace {

/// A capture's scope queues nothing, so these stay empty.
class NoWork final : public QueuedWork, public PendingInputs {
  void finish() noexcept override {}
  void inputs_resolved() noexcept override {}
};

void record(RecordedWork& work, const std::function<void(Context&)>& function) {
  CudaSection section;
  Capture capture{work, section, {.waits_for_memory = true}};
  NoWork nothing;
  Scope scope{work.runtime().state(passkey), {nothing, nothing, work.name()}, {.device = work.device()}};
  capture.run_part(scope, 0, [&] {
    Context context{passkey, scope};
    function(context);
  });
  capture.finish();
}

}  // namespace
}  // namespace detail

Recording::Recording(Runtime& runtime, const RecordingOptions& options,
                     const std::function<void(Context&)>& function) {
  if (!function) detail::raise(ErrorKind::invalid_argument, "a recording needs a function");
  const RuntimeLink link{runtime};
  const detail::RuntimeState::Entry entry{link.state(detail::passkey)};
  const int device = options.device ? *options.device : link.state(detail::passkey).devices().first();
  Ref work{new detail::RecordedWork{link, options.name.empty() ? "recording" : options.name, device}};

  ++detail::this_thread.unfinished;
  const std::exception_ptr error = detail::caught([&] { detail::record(*work, function); });
  --detail::this_thread.unfinished;
  if (!error) {
    work_ = std::move(work);
    return;
  }
  link.state(detail::passkey).health().notice(error);
  if (!detail::is_kind(error, ErrorKind::cuda)) std::rethrow_exception(error);
  throw Error{ErrorKind::cuda, fmt::format("'{}' cannot be recorded: {}", work->name(), describe(error)),
              detail::as_error(error)->cuda_error()};
}

void Recording::replay(Context& ctx) const {
  if (!work_) detail::raise(ErrorKind::invalid_use, "this Recording is empty");
  auto& work = static_cast<detail::RecordedWork&>(*work_);
  work.prepare(ctx.scope());
  work.launch(ctx.scope());
}

}  // namespace sluice
