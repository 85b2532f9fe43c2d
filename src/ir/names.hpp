// Finding buffers, params and nodes by name.
#pragma once

#include "ir/recording.hpp"

namespace holdfast::detail::ir {

/// An empty index, which the first search fills. The recording must not change after that.
std::shared_ptr<NameIndex> make_name_index();

/// Each takes a whole path, or else any tail of one that only one entry has. Each throws if none
/// fits or several do.
View buffer_named(const Recording& recording, std::string_view name, Where where);
Id param_named(const Recording& recording, std::string_view name, Where where);
Id node_named(const Recording& recording, std::string_view name, Where where);

}  // namespace holdfast::detail::ir
