#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/pipeline/producer.hpp>

/// \file
/// Makes a producer of a function, whose signature gives the kinds and types of its ports.

namespace sluice {

/// As a function's parameter, this stands for Ports::consumes_on_host. It is valid only during that call.
template <class T>
class OnHost {
 public:
  explicit OnHost(const T& value) noexcept : value_{std::addressof(value)} {}
  /// A temporary would be gone before it is read.
  explicit OnHost(const T&&) = delete;

  const T& operator*() const noexcept { return *value_; }
  const T* operator->() const noexcept { return value_; }

 private:
  const T* value_;
};

/// As a function's parameter, this stands for Ports::consumes_previous. It is valid only during that call,
/// and is null if the earlier frame has no such product.
template <class T, std::size_t Back = 1>
class Previous {
  static_assert(Back > 0, "Previous counts from 1: write const T& for this frame's product");

 public:
  explicit Previous(const T* value) noexcept : value_{value} {}

  explicit operator bool() const noexcept { return value_ != nullptr; }
  const T& operator*() const noexcept { return *value_; }
  const T* operator->() const noexcept { return value_; }

 private:
  const T* value_;
};

namespace detail {

/// The names of a function's inputs, or of its outputs. They are borrowed.
template <std::size_t Count>
struct PortNames {
  template <std::convertible_to<std::string_view>... Names>
  PortNames(const Names&... given) {  // NOLINT(*-explicit-*): it is written as a list in braces.
    static_assert(sizeof...(Names) == Count,
                  "give one name for each parameter after the context, and one for each value returned");
    if constexpr (sizeof...(Names) == Count) names = {std::string_view{given}...};
  }

  std::array<std::string_view, Count> names;
};

/// The port behind one of a function's parameters.
template <class Declared>
struct Argument {
  using Value = std::remove_cvref_t<Declared>;
  static constexpr bool only_reads = std::is_convertible_v<const Value&, Declared>;
  static_assert(only_reads, "write const T& to read a product, or T&& to take it and change it");

  static In<Value> declare(Ports& ports, std::string_view name) { return ports.consumes<Value>(name); }
  static const Value& read(ProduceContext& ctx, In<Value> port) { return ctx.get(port); }
};

template <class T>
struct Argument<const T*> {
  static OptionalIn<T> declare(Ports& ports, std::string_view name) { return ports.may_consume<T>(name); }
  static const T* read(ProduceContext& ctx, OptionalIn<T> port) { return ctx.get(port); }
};

template <class T>
struct Argument<T&&> {
  static InPlace<T> declare(Ports& ports, std::string_view name) { return ports.takes<T>(name); }
  static T&& read(ProduceContext& ctx, InPlace<T> port) { return std::move(ctx.take(port)); }
};

template <class T>
struct Argument<OnHost<T>> {
  static In<T> declare(Ports& ports, std::string_view name) { return ports.consumes_on_host<T>(name); }
  static OnHost<T> read(ProduceContext& ctx, In<T> port) { return OnHost<T>{ctx.get(port)}; }
};
template <class T>
struct Argument<const OnHost<T>&> : Argument<OnHost<T>> {};

template <class T, std::size_t Back>
struct Argument<Previous<T, Back>> {
  static OptionalIn<T> declare(Ports& ports, std::string_view name) {
    return ports.consumes_previous<T>(name, Back);
  }
  static Previous<T, Back> read(ProduceContext& ctx, OptionalIn<T> port) {
    return Previous<T, Back>{ctx.get(port)};
  }
};
template <class T, std::size_t Back>
struct Argument<const Previous<T, Back>&> : Argument<Previous<T, Back>> {};

/// The ports behind what a function returns. `names` has one for each. Only the outermost tuple `Splits`.
template <class T, bool Splits = true>
struct Returned {
  static_assert(std::is_object_v<T> && !std::is_const_v<T>, "return a product by value, and not const");
  static constexpr std::size_t count = 1;

  Returned(Ports& ports, const std::string_view* names, bool filters)
      : port{filters ? ports.may_produce<T>(*names) : ports.produces<T>(*names)} {}
  void put(ProduceContext& ctx, T&& value) const { ctx.put(port, std::move(value)); }

  Out<T> port;
};

template <>
struct Returned<void> {
  static constexpr std::size_t count = 0;

  Returned(Ports& /*ports*/, const std::string_view* /*names*/, bool /*filters*/) noexcept {}
};

template <class T, bool Splits>
struct Returned<std::optional<T>, Splits> {
  static constexpr std::size_t count = Returned<T, Splits>::count;

  Returned(Ports& ports, const std::string_view* names, bool /*filters*/) : inner{ports, names, true} {}
  void put(ProduceContext& ctx, std::optional<T>&& value) const {
    if (value) inner.put(ctx, std::move(*value));
  }

  Returned<T, Splits> inner;
};

template <class... Ts>
struct Returned<std::tuple<Ts...>> {
  static constexpr std::size_t count = sizeof...(Ts);

  Returned(Ports& ports, const std::string_view* names, bool filters)
      : members{Returned<Ts, false>{ports, std::exchange(names, names + 1), filters}...} {}
  void put(ProduceContext& ctx, std::tuple<Ts...>&& values) const {
    put(ctx, values, std::index_sequence_for<Ts...>{});
  }
  template <std::size_t... Index>
  void put(ProduceContext& ctx, std::tuple<Ts...>& values, std::index_sequence<Index...> /*all*/) const {
    (std::get<Index>(members).put(ctx, std::move(std::get<Index>(values))), ...);
  }

  std::tuple<Returned<Ts, false>...> members;
};

/// All the ports of a function that has this result and, after its context, these parameters.
template <class Result, class... Declared>
class FunctionPorts {
 public:
  static constexpr bool known = true;
  using Inputs = PortNames<sizeof...(Declared)>;
  using Outputs = PortNames<Returned<Result>::count>;

  FunctionPorts(Ports& ports, const Inputs& inputs, const Outputs& outputs)
      : FunctionPorts{ports, inputs.names.data(), outputs} {}

  template <class F>
  void call(F& function, ProduceContext& ctx) const {
    call(function, ctx, std::index_sequence_for<Declared...>{});
  }

  template <class F>
  void flush(F& function, ProduceContext& ctx) const {
    if constexpr (std::is_void_v<Result>) {
      function.on_flush(ctx);
    } else if (std::optional<Result> last = function.on_flush(ctx)) {
      outputs_.put(ctx, *std::move(last));
    }
  }

 private:
  template <class F, std::size_t... Index>
  void call(F& function, ProduceContext& ctx, std::index_sequence<Index...> /*all*/) const {
    // Braces read the inputs in order, so that the first decides the stream.
    std::tuple<ProduceContext&, decltype(Argument<Declared>::read(ctx, std::get<Index>(inputs_)))...>
        arguments{ctx, Argument<Declared>::read(ctx, std::get<Index>(inputs_))...};
    if constexpr (!std::is_invocable_v<F&, ProduceContext&,
                                       decltype(std::get<Index + 1>(std::move(arguments)))...>) {
      // Argument has said what is wrong.
    } else if constexpr (std::is_void_v<Result>) {
      std::apply(function, std::move(arguments));
    } else {
      outputs_.put(ctx, std::apply(function, std::move(arguments)));
    }
  }

  FunctionPorts(Ports& ports, [[maybe_unused]] const std::string_view* inputs, const Outputs& outputs)
      : inputs_{Argument<Declared>::declare(ports, *std::exchange(inputs, inputs + 1))...},
        outputs_{ports, outputs.names.data(), false} {}

  std::tuple<decltype(Argument<Declared>::declare(std::declval<Ports&>(), {}))...> inputs_;
  Returned<Result> outputs_;
};

/// Stands for the ports of a function whose signature cannot be used, so that a clear error can follow.
struct UnknownPorts {
  static constexpr bool known = false;
  struct Inputs {
    template <class... Names>
    Inputs(const Names&... /*given*/) {}  // NOLINT(*-explicit-*): as PortNames.
  };
  using Outputs = Inputs;
};

/// `shareable` says whether many frames may call the function at once.
template <class F>
struct Signature {
  using Ports = UnknownPorts;
  static constexpr bool shareable = true;
};

template <bool NoThrow, class Result, class Ctx, class... Declared>
  requires std::derived_from<ProduceContext, Ctx>
struct Signature<Result (*)(Ctx&, Declared...) noexcept(NoThrow)> {
  using Ports = FunctionPorts<Result, Declared...>;
  static constexpr bool shareable = true;
};

template <bool NoThrow, class Result, class Owner, class... Declared>
struct Signature<Result (Owner::*)(Declared...) const noexcept(NoThrow)>
    : Signature<Result (*)(Declared...)> {};

template <bool NoThrow, class Result, class Owner, class... Declared>
struct Signature<Result (Owner::*)(Declared...) noexcept(NoThrow)> : Signature<Result (*)(Declared...)> {
  static constexpr bool shareable = false;
};

template <class F>
  requires requires { &F::operator(); }
struct Signature<F> : Signature<decltype(&F::operator())> {};

template <class F>
constexpr bool require_signature() {
  static_assert(Signature<F>::Ports::known,
                "write [](sluice::Context& ctx, const T& input, ...) { ... }, with no auto parameter");
  return Signature<F>::Ports::known;
}

template <class F>
using InputsOf = typename Signature<F>::Ports::Inputs;
template <class F>
using OutputsOf = typename Signature<F>::Ports::Outputs;

template <class F>
class GlobalFunction final : public GlobalProducer {
 public:
  GlobalFunction(Ports& ports, const InputsOf<F>& inputs, const OutputsOf<F>& outputs, F&& function,
                 const ProducerOptions& options)
      : ports_{ports, inputs, outputs}, function_{std::move(function)} {
    ports.set_options(options);
  }

 private:
  void produce(ProduceContext& ctx) const override { ports_.call(function_, ctx); }

  typename Signature<F>::Ports ports_;
  F function_;
};

template <class F>
class SerialFunction final : public SerialProducer {
 public:
  SerialFunction(Ports& ports, const InputsOf<F>& inputs, const OutputsOf<F>& outputs, F&& function,
                 const ProducerOptions& options)
      : ports_{ports, inputs, outputs}, function_{std::move(function)} {
    ports.set_options(options);
  }

 private:
  void produce(ProduceContext& ctx) override { ports_.call(function_, ctx); }
  void on_flush([[maybe_unused]] ProduceContext& ctx) override {
    // The second condition turns an on_flush with the wrong parameters into an error.
    if constexpr (requires { function_.on_flush(ctx); } || requires { &F::on_flush; })
      ports_.flush(function_, ctx);
  }

  typename Signature<F>::Ports ports_;
  F function_;
};

}  // namespace detail
}  // namespace sluice
