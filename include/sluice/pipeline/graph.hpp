#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/core/passkey.hpp>
#include <sluice/pipeline/frame.hpp>
#include <sluice/pipeline/function.hpp>
#include <sluice/pipeline/parameter.hpp>
#include <sluice/pipeline/producer.hpp>

namespace sluice {

template <class T>
class Channel;

namespace detail {

struct GraphSpec;

using ProducerFactory = std::function<std::unique_ptr<Producer>(Ports&)>;

template <class P, class... Args>
constexpr void require_producer() {
  static_assert(!std::is_abstract_v<P>,
                "a producer overrides its base's functions: check their parameters and const");
  static_assert(
      std::is_abstract_v<P> || std::is_constructible_v<P, Ports&, Args...>,
      "a producer needs a public constructor that takes Ports& and then the arguments of Graph::add");
}

}  // namespace detail

/// Gives a product of a sub-graph its name in the graph that includes it.
struct Rename {
  std::string inner;
  std::string outer;
};

/// A set of producers that are wired by named, typed ports, and may be added in any order. A graph is
/// move-only, owns its producers, and makes no CUDA call. Only one thread at a time may use it.
class SLUICE_API Graph {
 public:
  Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  /// Names the product that each submitted value becomes. Throws if the graph already has an input.
  template <class T>
  void input(std::string_view product) {
    set_input(product, detail::movable_product_type<T>);
  }

  /// Adds a product that the application sets while frames run. Each frame sees the value that was current
  /// when the frame was submitted, and does not copy it. Producers may only read a parameter, and may not
  /// read an earlier frame's.
  template <class T>
  [[nodiscard]] Parameter<T> parameter(std::string_view product, T initial) {
    Parameter<T> added;
    added.set(std::move(initial));
    add_parameter(product, detail::movable_product_type<T>, added.value_);
    return added;
  }

  /// Keeps a product in each finished Frame. All others are released once their readers are done with them.
  template <class T>
  [[nodiscard]] Output<T> output(std::string_view product) {
    return Output<T>{add_output(product, detail::movable_product_type<T>)};
  }

  /// Constructs `P(ports, args...)` now, and gives a reference that is good until its pipeline is destroyed.
  /// Throws if the name is empty or taken. Producers run in the order that they become ready.
  template <std::derived_from<detail::Producer> P, class... Args>
    requires(!std::derived_from<P, LaneProducer>)
  P& add(std::string_view name, Args&&... args) {
    detail::require_producer<P, Args...>();
    return static_cast<P&>(
        add_node(name, P::producer_kind, detail::product_type<typename P::Handed>,
                 [&](Ports& ports) { return std::make_unique<P>(ports, std::forward<Args>(args)...); }));
  }

  /// A LaneProducer is constructed once for each lane, from copies of `args`; std::ref shares one instead.
  template <std::derived_from<LaneProducer> P, class... Args>
  void add(std::string_view name, Args... args) {
    detail::require_producer<P, const Args&...>();
    add_node(name, P::producer_kind, detail::product_type<void>,
             [... args = std::move(args)](Ports& ports) { return std::make_unique<P>(ports, args...); });
  }

  /// Adds a function as a producer, which many frames may call at once. It takes a Context& or a
  /// ProduceContext&, and then one parameter for each of `inputs`, which are read in order:
  ///
  /// | Parameter | Port |
  /// |-|-|
  /// | `const T&`, or a copyable `T` | Ports::consumes |
  /// | `const T*` | Ports::may_consume |
  /// | `T&&` | Ports::takes |
  /// | `OnHost<T>` | Ports::consumes_on_host |
  /// | `Previous<T>`, or `Previous<T, back>` | Ports::consumes_previous |
  ///
  /// The function returns nothing, one product, or a std::tuple of several. To make it a filter, put a
  /// std::optional around a product or around the whole tuple.
  template <class F>
    requires(!std::derived_from<F, detail::Producer>)
  void add(std::string_view name, const detail::InputsOf<F>& inputs, const detail::OutputsOf<F>& outputs,
           F function, const ProducerOptions& options = {}) {
    constexpr bool shareable = detail::Signature<F>::shareable;
    static_assert(shareable,
                  "many frames call this function at once, so it cannot be mutable: use add_serial");
    constexpr bool flushes = requires { &F::on_flush; };
    static_assert(!flushes, "only a serial producer gets a call of on_flush: use add_serial");
    if constexpr (detail::require_signature<F>() && shareable) {
      add<detail::GlobalFunction<F>>(name, inputs, outputs, std::move(function), options);
    }
  }

  /// As `add`, but the function runs as a SerialProducer does, so it may be mutable. If it is an object with
  /// a public `on_flush(Context&)`, Pipeline::flush calls that member. It must return the same type as the
  /// function, or a std::optional of that type.
  template <class F>
  void add_serial(std::string_view name, const detail::InputsOf<F>& inputs,
                  const detail::OutputsOf<F>& outputs, F function, const ProducerOptions& options = {}) {
    if constexpr (detail::require_signature<F>()) {
      add<detail::SerialFunction<F>>(name, inputs, outputs, std::move(function), options);
    }
  }

  /// Moves the producers of `part` into this graph. `prefix` is put before their names, and before the name
  /// of every product that `renames` does not list. The input of `part` becomes a product that this graph
  /// must make, and the Outputs and Parameters of `part` become this graph's.
  ///
  /// Throws, and leaves this graph unchanged, if a name is already taken or if `renames` lists a product that
  /// `part` does not have.
  void include(std::string_view prefix, Graph part, const std::vector<Rename>& renames = {});

  /// Sends a product down a channel, in each frame that has it. This adds the producer "send PRODUCT", which
  /// takes the product. A channel that is used twice is refused when the Pipeline is made.
  template <class T>
  void send(std::string_view product, const Channel<T>& channel);
  /// As `send`, for a product that is a `std::vector<T>`. Each of its elements is an item.
  template <class T>
  void send_each(std::string_view product, const Channel<T>& channel);

  /// Throws an Error that names the producers if a product is missing, made twice or of the wrong type, or
  /// there is a cycle. A Pipeline does this too.
  void check() const;

  /// The graph in Graphviz's DOT language. One that `check` refuses is drawn too.
  [[nodiscard]] std::string graphviz() const;

  /// Throws if the graph was moved from.
  [[nodiscard]] detail::GraphSpec& spec(detail::Passkey key) const;

 private:
  void set_input(std::string_view product, const detail::ProductType& type);
  void add_parameter(std::string_view product, const detail::ProductType& type,
                     std::shared_ptr<detail::ParameterValue> value);
  std::uint32_t add_output(std::string_view product, const detail::ProductType& type);
  detail::Producer& add_node(std::string_view name, detail::ProducerKind kind,
                             const detail::ProductType& acquired, detail::ProducerFactory make);

  std::unique_ptr<detail::GraphSpec> spec_;
};

}  // namespace sluice
