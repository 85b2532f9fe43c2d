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
  const nb::object storage = lent.attr("storage");
  if (storage.is_none()) return;
  storage_ = storage;
  data_ptr_ = nb::object(lent.attr("data_ptr"));
  address_ = number_in(call_python(data_ptr_, lent.attr("array")));
  storage_address_ = number_in(storage.attr("data_ptr")());
  storage_bytes_ = number_in(storage.attr("nbytes")());
  // Those two calls are too slow for each launch. So the numbers are read where they are kept, if
  // they are seen there: after a table pointer and one or two words of counts.
  const auto* words = static_cast<const std::uintptr_t*>(address_from(storage.attr("_cdata")));
  for (const std::uintptr_t* word : {words + 3, words + 2}) {
    if (word[0] == storage_address_ && word[words_to_size] == storage_bytes_) storage_words_ = word;
  }
}

bool Loan::has_moved(nb::handle array) const {
  const bool is_readable = storage_words_ != nullptr;
  const nb::object storage = is_readable ? nb::object() : nb::borrow(storage_);
  return (is_readable ? storage_words_[0] : number_in(storage.attr("data_ptr")())) !=
             storage_address_ ||
         (is_readable ? storage_words_[words_to_size] : number_in(storage.attr("nbytes")())) <
             storage_bytes_ ||
         (array && number_in(call_python(data_ptr_, array)) != address_);
}

void Loan::refuse() const {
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
  static std::array all{Framework{nb::str("torch").release()}, Framework{nb::str("cupy").release()}};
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
    if (stream != nullptr && unlocked([&] { return api::at(here_later, is_capturing); })) return stream;
  }
  return nullptr;
}

}  // namespace holdfast::detail::python
