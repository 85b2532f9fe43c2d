#include "loans.hpp"

#include "api/located.hpp"
#include "errors.hpp"
#include "lifetime/streams.hpp"

namespace holdfast::detail::python {
namespace {

cudaStream_t stream_by(nb::handle function) {
  auto* const stream = static_cast<cudaStream_t>(address_from(call_python(function)));
  return stream == cudaStreamLegacy ? nullptr : stream;
}

}  // namespace

Loan::Loan(nb::handle lent, std::weak_ptr<const void> anchor, Where where)
    : anchor_(std::move(anchor)),
      where_(where),
      current_stream_(nb::object(lent.attr("current_stream"))) {
  const nb::object watch = lent.attr("watch");
  if (watch.is_none()) return;
  has_moved_ = watch;
  const auto words_at = [&](const char* addresses) {
    std::vector<Word> words;
    for (const nb::handle number : watch.attr(addresses)) {
      const auto* address = static_cast<const std::uintptr_t*>(address_from(number));
      words.push_back({address, *address});
    }
    return words;
  };
  storage_words_ = words_at("storage_words");
  tensor_words_ = words_at("tensor_words");
}

void Loan::ask(nb::handle array) const {
  if (!nb::cast<bool>(call_python(nb::borrow(has_moved_), array ? array : nb::none()))) return;
  core::fail(
      here(), "the tensor that was given at ", core::place(where_),
      " has moved since, as resize_, set_, .data = and Module.to can make it; build the graph "
      "again or, for a tensor that moves, make a port and bind it again");
}

void StreamChoice::ask(nb::handle current_stream) {
  cudaStream_t stream = stream_by(current_stream);
  if (asked_ && stream != stream_) {
    core::fail(here(),
               "this graph holds arrays of several frameworks, and their current streams "
               "differ; make one stream current in all, or give launch a stream");
  }
  asked_ = current_stream;
  stream_ = stream;
}

cudaStream_t StreamChoice::result() const {
  if (asked_) return stream_;
  struct Framework {
    nb::handle name;
    nb::handle current_stream{};  // once it is in use
  };
  static std::array all{Framework{nb::str("torch").release()},
                        Framework{nb::str("cupy").release()}};
  for (auto& [name, current_stream] : all) {
    if (!current_stream) {
      if (PyDict_GetItem(PyImport_GetModuleDict(), name.ptr()) == nullptr) continue;
      static const nb::handle stream_of = helper("_frameworks", "stream_of").release();
      const nb::object found = call_python(stream_of, name);
      if (found.is_none()) continue;
      current_stream = found;
    }
    cudaStream_t stream = stream_by(current_stream);
    const auto is_capturing = [&] { return lifetime::is_capturing(stream); };
    if (stream != nullptr && unlocked([&] { return api::at(here_later, is_capturing); }))
      return stream;
  }
  return nullptr;
}

}  // namespace holdfast::detail::python
