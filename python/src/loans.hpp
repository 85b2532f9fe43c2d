// PyTorch's and CuPy's arrays in a graph: whose stream they follow, and whether they have moved.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "interpreter.hpp"

namespace holdfast::detail::python {

/// Owns nothing, so that any thread may destroy it.
class Loan {
 public:
  /// From `_frameworks.Lent`. `anchor` keeps its anchor; the loan ends with that.
  Loan(nb::handle lent, std::weak_ptr<const void> anchor, Where where);

  [[nodiscard]] bool has_ended() const { return anchor_.expired(); }
  /// Throws if the array's memory is no longer where the graph has it. `array` is null if nobody
  /// has it.
  void check(nb::handle array) const {
    if (has_moved_ && !is_surely_in_place(array)) ask(array);
  }
  /// A function that gives the handle of its framework's current stream.
  [[nodiscard]] nb::handle current_stream() const { return current_stream_; }

 private:
  /// A word of PyTorch's own, with the value that it had.
  struct Word {
    const std::uintptr_t* address;
    std::uintptr_t value;
  };

  [[nodiscard]] bool is_surely_in_place(nb::handle array) const {
    const auto is_same = [](const Word& word) { return *word.address == word.value; };
    return !storage_words_.empty() && std::ranges::all_of(storage_words_, is_same) &&
           (!array || std::ranges::all_of(tensor_words_, is_same));
  }
  void ask(nb::handle array) const;

  std::weak_ptr<const void> anchor_;
  Where where_;
  nb::handle current_stream_;
  // Only a tensor can move.
  nb::handle has_moved_;
  std::vector<Word> storage_words_;
  std::vector<Word> tensor_words_;  // each can be read only if those before it are the same
};

/// Finds the stream that the holders of some loans expect.
class StreamChoice {
 public:
  void add(const Loan& loan) {
    if (!loan.current_stream().is(asked_)) ask(loan.current_stream());
  }
  /// With no loans, that is the default stream, unless a framework is capturing its own.
  [[nodiscard]] cudaStream_t result() const;

 private:
  void ask(nb::handle current_stream);

  nb::handle asked_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace holdfast::detail::python
