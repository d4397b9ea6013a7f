#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/support.hpp"

namespace test {

using sluice::ProduceContext;

/// The ports of a producer that tests make from a lambda: it reads buffers, and makes one named as itself.
class Wires {
 public:
  Wires(sluice::Ports& ports, const std::string& output, const std::vector<std::string>& inputs)
      : frame_value{ports.consumes<int>("value")}, out{ports.produces<Ints>(output)} {
    for (const std::string& input : inputs) in.push_back(ports.consumes<Ints>(input));
  }

  sluice::In<int> frame_value;
  std::vector<sluice::In<Ints>> in;
  sluice::Out<Ints> out;
};

using Body = std::function<Ints(ProduceContext&, const Wires&)>;

class Global final : public sluice::GlobalProducer {
 public:
  Global(sluice::Ports& ports, const std::string& output, const std::vector<std::string>& inputs, Body body,
         const sluice::ProducerOptions& options)
      : wires_{ports, output, inputs}, body_{std::move(body)} {
    ports.set_options(options);
  }

 private:
  void produce(ProduceContext& ctx) const override { ctx.put(wires_.out, body_(ctx, wires_)); }

  Wires wires_;
  Body body_;
};

/// Brings the value of a buffer to the host.
class Readback final : public sluice::SynchronizingProducer<sluice::HostBuffer<int>> {
 public:
  Readback(sluice::Ports& ports, const std::string& input, const std::string& output)
      : in_{ports.consumes<Ints>(input)}, out_{ports.produces<int>(output)} {}

 private:
  sluice::HostBuffer<int> acquire(sluice::AcquireContext& ctx) const override {
    return ctx.download(ctx.get(in_));
  }
  void produce(ProduceContext& ctx, sluice::HostBuffer<int>& values) const override {
    ctx.put(out_, value_of(values));
  }

  sluice::In<Ints> in_;
  sluice::Out<int> out_;
};

/// A graph whose input is the int "value".
class IntGraph : public sluice::Graph {
 public:
  IntGraph() { input<int>("value"); }

  void node(const std::string& name, const std::vector<std::string>& inputs, Body body,
            const sluice::ProducerOptions& options = {}) {
    add<Global>(name, name, inputs, std::move(body), options);
  }

  /// A buffer full of the frame's value.
  void source(const std::string& name) {
    node(name, {}, [](ProduceContext& ctx, const Wires& w) { return filled(ctx, ctx.get(w.frame_value)); });
  }

  void offset(const std::string& name, const std::string& from, int by) {
    node(name, {from}, [by](ProduceContext& ctx, const Wires& w) { return plus(ctx, ctx.get(w.in[0]), by); });
  }

  sluice::Output<int> read_back(const std::string& product) {
    add<Readback>("read " + product, product, product + " value");
    return output<int>(product + " value");
  }
};

using IntPipeline = sluice::Pipeline<int>;

}  // namespace test
