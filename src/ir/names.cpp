#include "ir/names.hpp"

#include <gsl/span>

#include <algorithm>
#include <mutex>

#include "core/overloaded.hpp"
#include "ir/describe.hpp"

namespace holdfast::detail::ir {

struct Candidate {
  const Named* entry;
  View target;  // for a param or a node, only the index counts
};

/// Lower is better: the graph's own entry, a whole path, the tail of a path, no fit.
static int fit(const Recording& recording, const Named& entry, std::string_view name) {
  if (!name.ends_with(entry.name)) return 3;
  const std::string full = path(recording, entry);
  if (full == name) return entry.subgraph == none ? 0 : 1;
  return full.ends_with(core::cat('/', name)) ? 2 : 3;
}

View choose(const Recording& recording, const std::vector<Candidate>& candidates,
            std::string_view noun, std::string_view name, Where where) {
  int best = 3;
  std::vector<Candidate> chosen;
  for (const Candidate& candidate : candidates) {
    const int rank = fit(recording, *candidate.entry, name);
    if (rank < best) chosen.clear();
    best = std::min(best, rank);
    if (rank == best) chosen.push_back(candidate);
  }
  const auto same_as_first = [&](const Candidate& other) {
    const View& first = chosen.front().target;
    return std::tie(other.target.buffer, other.target.offset, other.target.bytes) ==
           std::tie(first.buffer, first.offset, first.bytes);
  };
  if (best < 3 && std::ranges::all_of(chosen, same_as_first)) return chosen.front().target;

  constexpr std::size_t most = 20;
  const std::string list = core::join(gsl::span(chosen).first(std::min(chosen.size(), most)), ", ",
                                      [&](const Candidate& one) {
                                        return core::in_quotes(path(recording, *one.entry));
                                      }) +
                           (chosen.size() > most ? ", ..." : "");
  if (best < 3) {
    core::fail(where, core::counted(chosen.size(), noun), " are called ", core::in_quotes(name),
               ": ", list, "; name the subgraphs that they are in, and give the whole path");
  }
  core::fail<core::UnknownName>(where, "no ", noun, " is called ", core::in_quotes(name),
                                "; the names are: ", chosen.empty() ? "none" : list);
}

/// The named entries of one sort.
class Directory {
 public:
  void add(const Recording& recording, const Named& entry, View target) {
    if (entry.name.empty()) return;
    by_tail_.emplace(reversed(path(recording, entry)), all_.size());
    all_.push_back({&entry, std::move(target)});
  }

  [[nodiscard]] View find(const Recording& recording, std::string_view noun, std::string_view name,
                          Where where) const {
    const std::string key = reversed(name);
    auto [first, last] = by_tail_.equal_range(key);
    if (first == last) {
      first = by_tail_.lower_bound(key + '/');
      last = by_tail_.lower_bound(key + char{'/' + 1});
    }
    std::vector<std::size_t> hits;
    for (; first != last; ++first) hits.push_back(first->second);
    std::ranges::sort(hits);
    std::vector<Candidate> near;
    for (const std::size_t hit : hits) {
      if (fit(recording, *all_[hit].entry, name) < 3) near.push_back(all_[hit]);
    }
    return choose(recording, near.empty() ? all_ : near, noun, name, where);
  }

 private:
  static std::string reversed(std::string_view text) { return {text.rbegin(), text.rend()}; }

  std::vector<Candidate> all_;
  std::multimap<std::string, std::size_t> by_tail_;  // from paths spelt backwards
};

struct NameIndex {
  std::once_flag filled;
  Directory buffers, params, nodes;

  static const NameIndex& of(const Recording& recording) {
    NameIndex& index = *recording.names;
    std::call_once(index.filled, [&] { index.fill(recording); });
    return index;
  }

  void fill(const Recording& recording) {
    for (Id i = 0; i < recording.buffers.size(); ++i)
      buffers.add(recording, recording.buffers[i], recording.as_given(i));
    for (Id i = 0; i < recording.params.size(); ++i)
      params.add(recording, recording.params[i], {i});
    for (Id i = 0; i < recording.nodes.size(); ++i) nodes.add(recording, recording.nodes[i], {i});
    for (const Alias& alias : recording.aliases) {
      core::match(
          alias.target, [&](const View& view) { buffers.add(recording, alias, view); },
          [&](ParamUse use) { params.add(recording, alias, {use.param}); });
    }
  }
};

std::shared_ptr<NameIndex> make_name_index() { return std::make_shared<NameIndex>(); }

View buffer_named(const Recording& recording, std::string_view name, Where where) {
  return NameIndex::of(recording).buffers.find(recording, "buffer", name, where);
}

Id param_named(const Recording& recording, std::string_view name, Where where) {
  return NameIndex::of(recording).params.find(recording, "param", name, where).buffer;
}

Id node_named(const Recording& recording, std::string_view name, Where where) {
  return NameIndex::of(recording).nodes.find(recording, "node", name, where).buffer;
}

}  // namespace holdfast::detail::ir
