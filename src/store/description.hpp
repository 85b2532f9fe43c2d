// Between a recording and graph.fbs.
#pragma once

#include "ir/recording.hpp"
#include "store/file.hpp"

namespace holdfast::detail::store {

/// All but what is carried. It shares the recording's data. Throws for what cannot be saved. May
/// run the compiler.
Contents contents_of(const ir::Recording& recording);

/// With the GPU whose code it has, or 0. It trusts nothing beyond what the verifier has checked.
std::pair<ir::Recording, code::Architecture> recording_from(const Contents& contents, Where where);

}  // namespace holdfast::detail::store
