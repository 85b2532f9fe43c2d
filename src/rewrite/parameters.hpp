// Finds the pointers in a kernel's parameters by what its code does with them.
#pragma once

#include <set>

#include "rewrite/addresses.hpp"

namespace holdfast::detail::rewrite {

/// Eight bytes that the code loads as one word, and does more than arithmetic with.
struct ParameterWord {
  enum class Use : std::uint8_t {
    handed_on,   ///< stored, compared or subtracted, with at most an offset added
    in_address,  ///< as a pointer, or as what is added to one
    pointer,     ///< the only word in some address
  };
  PointerField field;
  Use use;
};

/// In the order of their bytes. The kernel has no problem.
std::vector<ParameterWord> words_of(const Function& kernel);

/// Where each load from a parameter begins and ends. Nothing if it may read it in any other way.
using LoadedBytes = std::optional<std::set<std::pair<std::uint64_t, std::uint64_t>>>;
std::vector<LoadedBytes> bytes_loaded_by(const Function& kernel);

/// The kernel with those fields passed after its other parameters. The result has a problem if the
/// code could come by a field's bytes in any other way than as one word.
FunctionPointer with_pointers_apart(const FunctionPointer& kernel,
                                    std::span<const PointerField> fields);

}  // namespace holdfast::detail::rewrite
