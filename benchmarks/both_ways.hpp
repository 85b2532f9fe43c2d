// Writes one workload both with Holdfast and by hand: with the edges that it needs, and in one
// line.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "by_hand.hpp"

namespace bench {

class BothWays {
 public:
  struct Array {
    float* raw;
    float* in_line;
    hf::DeviceBuffer<float> buffer;
  };
  using After = std::vector<ByHand::Node>;

  explicit BothWays(const char* source) : raw_(source), module_(hf::compile(source)) {}

  Array array(const std::vector<float>& values) {
    return {hand_.device(values), in_line_.device(values), g_.device_buffer(values)};
  }
  Array scratch(std::size_t count) {
    return {hand_.device<float>(count), in_line_.device<float>(count), g_.scratch<float>(count)};
  }

  /// `after` is for the hand-written graph. Holdfast finds its own edges.
  After kernel(const After& after, const char* name, dim3 grid, dim3 block,
               const auto&... arguments) {
    g_.kernel(module_.kernel(name), {.grid = grid, .block = block}, for_holdfast(arguments)...);
    last_ = {in_line_.kernel(last_, raw_[name], grid, block, by_hand(arguments, true)...)};
    return {hand_.kernel(after, raw_[name], grid, block, by_hand(arguments)...)};
  }
  After copy(const After& after, const Array& to, const Array& from) {
    g_.copy(to.buffer, from.buffer);
    last_ = {in_line_.copy(last_, to.in_line, from.in_line, to.buffer.size() * sizeof(float))};
    return {hand_.copy(after, to.raw, from.raw, to.buffer.size() * sizeof(float))};
  }

  [[nodiscard]] std::string explain() const { return g_.build().explain(); }

  /// Whether other memory on the device holds about what the hand-written graph left.
  static bool is_close(const float* other, const Array& array) {
    const std::vector<float> expected = read(array.raw, array.buffer.size());
    return close(read(other, expected.size()),
                 std::vector<double>(expected.begin(), expected.end()));
  }

  /// All run equally often, so `results` must have the same bits.
  void measure(Report& report, const std::string& name, int rounds,
               const std::vector<Array>& results, const std::vector<Way>& others = {}) {
    hf::GraphExec exec = report.instantiate(g_);
    const auto agrees = [&](const Array& result) {
      const std::vector<float> got = exec.read(result.buffer);
      const std::vector<float> expected = read(result.raw, got.size());
      return std::ranges::equal(std::as_bytes(std::span(got)),
                                std::as_bytes(std::span(expected))) &&
             std::ranges::all_of(got, [](float x) { return std::isfinite(x); }) &&
             std::ranges::count(got, 0.0F) < std::ssize(got);
    };
    std::vector<Way> ways{
        {"hand-written", [&] { hand_.run_graph(); }, {}},
        {"hand-written, in one line", [&] { in_line_.run_graph(); }, {}},
        {"holdfast", [&] { exec.run(); }, [&] { return std::ranges::all_of(results, agrees); }}};
    ways.insert(ways.end(), others.begin(), others.end());
    report.measure(name, rounds, ways);
    if (report.explains) std::fputs(exec.explain().c_str(), stdout), std::fflush(stdout);
  }

 private:
  static std::vector<float> read(const float* device, std::size_t count) {
    std::vector<float> values(count);
    check(cudaMemcpy(values.data(), device, count * sizeof(float), cudaMemcpyDefault));
    return values;
  }
  static float* by_hand(const Array& array, bool in_line = false) {
    return in_line ? array.in_line : array.raw;
  }
  static auto by_hand(const auto& value, bool /*in_line*/ = false) { return value; }
  static hf::DeviceBuffer<float> for_holdfast(const Array& array) { return array.buffer; }
  static auto for_holdfast(const auto& value) { return value; }

  RawModule raw_;
  hf::Module module_;
  ByHand hand_;
  ByHand in_line_;
  After last_;
  hf::GraphBuilder g_;
};

}  // namespace bench
