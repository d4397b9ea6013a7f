#include "program_builder.hpp"

#include <utility>

#include <sluice/core/process.hpp>

#include "core/raise.hpp"
#include "entry.hpp"
#include "nvrtc_compile.hpp"

namespace sluice::jit {

std::string store_key(const Snapshot& source, Target target, const Toolkit& compiler) {
  FieldHasher hasher;
  // Change the tag whenever the same request would compile differently, such as under a new default option.
  hasher.add("sluice kernel key 1");
  hasher.add(as_text(source.digest));
  hasher.add(target.name());
  hasher.add(version_text(compiler.version));
  hasher.add(compiler.build);
  hasher.add(compiler.header_versions);
  return to_hex(as_text(hasher.finish()));
}

ProgramBuilder::ProgramBuilder(std::vector<std::shared_ptr<KernelStore>> stores)
    : stores_{std::move(stores)} {
  for (const auto& store : stores_) {
    if (!store) detail::raise(ErrorKind::invalid_argument, "KernelCacheOptions::stores holds a null pointer");
  }
}

CompileResult ProgramBuilder::build(const Snapshot& source, Target target) {
  std::string reason;
  if (source.uncached_reason.empty()) {
    if (std::optional<KernelCode> code = load(store_key(source, target, toolkit()), reason)) {
      ++store_hits_;
      return {std::make_shared<const KernelCode>(std::move(*code)), KernelOrigin::store, {}};
    }
  }
  if (reason.empty()) reason = stores_.empty() ? "there is no store" : "not in the cache";
  return compile_and_save(source, target, std::move(reason));
}

CompileResult ProgramBuilder::rebuild(const Snapshot& source, Target target, std::string reason) {
  ++store_faults_;
  return compile_and_save(source, target, std::move(reason));
}

void ProgramBuilder::add_counts(KernelCacheStats& stats) const {
  stats.store_hits += store_hits_;
  stats.compiles += compiles_;
  stats.uncached += uncached_;
  stats.store_faults += store_faults_;
}

std::optional<KernelCode> ProgramBuilder::load(const std::string& key, std::string& reason) {
  for (const auto& store : stores_) {
    std::optional<KernelCode> code;
    const std::exception_ptr fault = detail::caught([&] {
      if (const auto bytes = store->load(key)) code = KernelCode::from_entry(key, *bytes);
    });
    if (code) return code;
    if (!fault) continue;
    ++store_faults_;
    if (reason.empty()) reason = describe(fault);
  }
  return std::nullopt;
}

CompileResult ProgramBuilder::compile_and_save(const Snapshot& source, Target target, std::string reason) {
  const detail::ExitDelay delay;
  ++compiles_;
  Compiled compiled = compile(source, target);
  if (compiled.uncached_reason.empty()) {
    compiled.code.key = store_key(source, target, toolkit());
    save(compiled.code);
  } else {
    ++uncached_;
    reason = "uncached: " + compiled.uncached_reason;
  }
  return {std::make_shared<const KernelCode>(std::move(compiled.code)), KernelOrigin::compiler,
          std::move(reason)};
}

void ProgramBuilder::save(const KernelCode& code) {
  if (stores_.empty()) return;
  const std::string bytes = to_entry(code);
  for (const auto& store : stores_) {
    const std::exception_ptr fault = detail::caught([&] { store->save(code.key, bytes); });
    if (!fault) continue;
    ++store_faults_;
    if (warned_.exchange(true)) continue;
    report(std::make_exception_ptr(
        Error{ErrorKind::io, "warning: the kernel cache is not being kept up: " + describe(fault)}));
  }
}

}  // namespace sluice::jit
