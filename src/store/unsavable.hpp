// What means something only in this process.
#pragma once

#include <set>

#include "store/ports.hpp"

namespace holdfast::detail::store {

/// Throws for the first node or param that is more than data.
void refuse_unsavable(const ir::Recording& recording);

/// Looks for addresses in what is saved as bytes.
class AddressFinder {
 public:
  explicit AddressFinder(const Ports& ports) : ports_(ports) {}

  /// Whether these objects hold a pointer, or a number that is an address of the graph's memory or
  /// of any that CUDA knows.
  bool finds_any(const Type& type, const void* objects, std::size_t bytes);

 private:
  bool is_address(std::uint64_t word);

  const Ports& ports_;
  std::set<std::uint64_t> asked_;
};

/// What the variables hold, of code that somebody else has loaded; or what they were opened with.
std::map<std::string, std::string> first_values_of(const code::Code& code, AddressFinder& finder);

}  // namespace holdfast::detail::store
