#include "ptx/report.hpp"

#include "core/text.hpp"
#include "ptx/fault.hpp"

namespace holdfast::detail::ptx {

std::string load_from_table(std::string_view result, std::size_t word) {
  return core::cat("ld.param.u64 ", result, ", [", table_name, '+', 8 * word, "];\n");
}

std::string start_of_guarded_function() {
  return ".reg .pred %hf_good, %hf_bad, %hf_p, %hf_exits;\n"
         ".reg .b32 %hf_site, %hf_count, %hf_size, %hf_n;\n"
         ".reg .b64 %hf_at, %hf_address, %hf_variable, %hf_wide, %hf_last, %hf_a, %hf_b;\n"
         "mov.u32 %hf_site, 0; mov.u32 %hf_count, 0; mov.u64 %hf_address, 0; mov.pred %hf_exits, "
         "0;";
}

std::string end_of_guarded_function(std::size_t words_in_table, bool may_return, bool is_kernel) {
  std::string text;
  const auto line = [&](const auto&... parts) { text += core::cat(parts..., '\n'); };
  const auto field = [](std::size_t word) { return core::cat("[%hf_at+", 8 * word, ']'); };
  const auto special = [](const char* name, std::size_t axis) {
    return core::cat("mov.u32 %hf_n, ", name, '.', "xyz"[axis], "; cvt.u64.u32 %hf_a, %hf_n;");
  };
  const auto store = [&](std::size_t word) {
    line("@%hf_good st.volatile.global.u64 ", field(word), ", %hf_a;");
  };
  line("bra ", return_label, ";\n", exit_label, ": mov.pred %hf_exits, 1;");
  line(return_label, ": setp.eq.u32 %hf_p, %hf_site, 0; @%hf_p bra $hf_done;");

  line(load_from_table("%hf_at", Table::fault), load_from_table("%hf_b", Table::node));
  if (!is_kernel) {  // a caller's loop does not see the count in a callee's register
    line("atom.global.add.u64 %hf_a, ", field(Fault::calls), ", 1;");
    line("setp.gt.or.u64 %hf_exits, %hf_a, ", most_bad_accesses, ", %hf_exits;");
  }

  // The first node to come keeps the fault.
  line("atom.global.cas.b64 %hf_a, ", field(Fault::node), ", 0, %hf_b;");
  line(
      "setp.ne.u64 %hf_p, %hf_a, 0; setp.ne.and.u64 %hf_p, %hf_a, %hf_b, %hf_p; @%hf_p bra "
      "$hf_done;");

  // Only a thread that is lower than all before it goes on, so few ever want the lock.
  line("mov.u64 %hf_wide, 0;");
  for (const auto& [index, size] : {std::pair{"%ctaid", "%nctaid"}, {"%tid", "%ntid"}}) {
    for (std::size_t axis = 3; axis-- > 0;) {
      line(special(size, axis), " mul.lo.u64 %hf_wide, %hf_wide, %hf_a;");
      line(special(index, axis), " add.u64 %hf_wide, %hf_wide, %hf_a;");
    }
  }
  line("not.b64 %hf_wide, %hf_wide; atom.global.max.u64 %hf_a, ", field(Fault::thread),
       ", %hf_wide;");
  line("setp.ge.u64 %hf_p, %hf_a, %hf_wide; @%hf_p bra $hf_done;");

  // The lock is given back inside the loop, so its holder never waits for the rest of its warp.
  line("$hf_lock: atom.acquire.gpu.global.cas.b64 %hf_a, ", field(Fault::lock), ", 0, 1;");
  line("setp.eq.u64 %hf_p, %hf_a, 0; ld.volatile.global.u64 %hf_a, ", field(Fault::thread), ';');
  line("setp.eq.and.u64 %hf_good, %hf_a, %hf_wide, %hf_p; cvt.u64.u32 %hf_a, %hf_site;");
  store(Fault::site);
  line("mov.u64 %hf_a, %hf_address;");
  store(Fault::address);
  std::size_t word = Fault::shape;
  for (const char* name : {"%tid", "%ntid", "%ctaid", "%nctaid"}) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      line(special(name, axis));
      store(word++);
    }
  }
  for (word = 0; word < words_in_table; ++word) {
    text += load_from_table("%hf_a", word);
    store(Fault::table + word);
  }
  line("@%hf_p st.release.gpu.global.u64 ", field(Fault::lock), ", 0; @!%hf_p bra $hf_lock;");
  line("$hf_done: ", may_return ? "@%hf_exits exit; ret;" : "exit;");
  return text;
}

}  // namespace holdfast::detail::ptx
