// PyTorch's and CuPy's arrays in a graph: whose stream they follow, and whether they have moved.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "interpreter.hpp"

namespace holdfast::detail::python {

/// Owns nothing, so that any thread may destroy it.
class Loan {
 public:
  /// From `_frameworks.Lent`. `anchor` keeps the array's storage object; the loan ends with it.
  Loan(nb::handle lent, std::weak_ptr<const void> anchor, Where where);

  [[nodiscard]] bool has_ended() const { return anchor_.expired(); }
  /// Throws if the array's memory is no longer where the graph has it. `array` is null if nobody
  /// has it.
  void check(nb::handle array) const {
    if (storage_ && has_moved(array)) refuse();
  }
  /// A function that gives the handle of its framework's current stream.
  [[nodiscard]] nb::handle current_stream() const { return current_stream_; }

 private:
  [[nodiscard]] bool has_moved(nb::handle array) const;
  [[noreturn]] void refuse() const;

  std::weak_ptr<const void> anchor_;
  Where where_;
  nb::handle current_stream_;
  // Only a tensor can move.
  nb::handle storage_;
  nb::handle data_ptr_;
  std::uintptr_t address_ = 0;
  std::uintptr_t storage_address_ = 0;
  std::uintptr_t storage_bytes_ = 0;
  const std::uintptr_t* storage_words_ = nullptr;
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
