#include "rewrite/guard/report.hpp"

#include "rewrite/guard/fault.hpp"

namespace holdfast::detail::rewrite {

void write_report(Builder& out, const FirstFault& first, const Operand& table, std::size_t words) {
  using kernel::Value;
  const Builder::Label again = out.label(), done = out.label();
  out.jump_if({out.compute("setp.eq.u32", {first.site, 0})}, done);
  const Operand fault = load_word(out, table, Table::fault),
                node = load_word(out, table, Table::node);
  const auto field = [&](std::size_t word) { return fault.plus(8 * word); };
  const auto shape = [&](std::size_t index) {
    return out.compute("cvt.u64.u32", {out.compute("mov.u32", {Operand::shape(index)})});
  };
  if (!out.function().is_kernel) {  // a caller's loop does not see the count in a callee's register
    const Value calls = out.compute("atom.global.add.u64", {field(Fault::calls), 1});
    out.set(first.exits, "setp.gt.or.u64", {calls, most_bad_accesses, first.exits});
  }

  // The first node to come keeps the fault.
  const Value keeper = out.compute("atom.global.cas.b64", {field(Fault::node), 0, node});
  out.jump_if(
      {out.compute("setp.ne.and.u64", {keeper, node, out.compute("setp.ne.u64", {keeper, 0})})},
      done);

  // Only a thread that is lower than all before it goes on, so few ever want the lock.
  Value number = out.compute("mov.u64", {0});
  for (std::size_t axis = analysis::axes; axis-- > 0;)
    number =
        out.compute("mad.lo.u64", {number, shape(kernel::first_size_register + axis), shape(axis)});
  number = out.compute("not.b64", {number});
  out.jump_if(
      {out.compute("setp.ge.u64",
                   {out.compute("atom.global.max.u64", {field(Fault::thread), number}), number})},
      done);

  // The lock is given back inside the loop, so its holder never waits for the rest of its warp.
  out.place(again);
  const Value has_lock =
      out.compute("setp.eq.u64",
                  {out.compute("atom.acquire.gpu.global.cas.b64", {field(Fault::lock), 0, 1}), 0});
  const Value is_lowest = out.compute(
      "setp.eq.and.u64",
      {out.compute("ld.volatile.global.u64", {field(Fault::thread)}), number, has_lock});
  const auto store = [&](std::size_t word, Value value) {
    out.add(kernel::make_instruction("st.volatile.global.u64", {}, {field(word), value}),
            Condition{is_lowest});
  };
  store(Fault::site, out.compute("cvt.u64.u32", {first.site}));
  store(Fault::address, first.address);
  for (std::size_t i = 0; i < kernel::shape_registers; ++i) store(Fault::shape + i, shape(i));
  for (std::size_t word = 0; word < words; ++word)
    store(Fault::table + word, load_word(out, table, word));
  out.add(kernel::make_instruction("st.release.gpu.global.u64", {}, {field(Fault::lock), 0}),
          Condition{has_lock});
  out.jump_if({has_lock, true}, again);
  out.place(done);
}

}  // namespace holdfast::detail::rewrite
