#include "kernel/opcodes.hpp"

#include "support/test.hpp"

using namespace hf::detail::kernel;

TEST_CASE("integer instructions give what PTX defines, or nothing") {
  const auto run = [](const char* opcode, std::int64_t a, std::int64_t b = 0, std::int64_t c = 0,
                      std::int64_t d = 0) {
    const auto bits = [](std::int64_t x) { return static_cast<std::uint64_t>(x); };
    return static_cast<std::int64_t>(
        evaluate(arithmetic_of(opcode), {bits(a), bits(b), bits(c), bits(d)}).value_or(404));
  };
  CHECK(run("add.s32", 0x7FFFFFFF, 1) == -0x80000000LL);
  CHECK(run("mul.wide.u32", -1, 2) == 0x1FFFFFFFE);
  CHECK(run("mad.wide.s32", -1, 2, 1LL << 40) == (1LL << 40) - 2);
  CHECK(run("mul.hi.s32", -2, 0x40000000) == -1);
  CHECK(run("mul.hi.u64", -1, 4) == 3);
  CHECK(run("shr.s32", 0x80000000, 40) == -1);
  CHECK(run("shr.u32", -1, 31) == 1);
  CHECK(run("shl.b32", 1, 32) == 0);
  CHECK(run("rem.s32", -7, 3) == -1);
  CHECK(run("setp.lt.u32", -1, 1) == 0);
  CHECK(run("setp.lt.s32", 0xFFFFFFFF, 1) == 1);
  CHECK(run("cvt.s64.s32", 0xFFFFFFFF) == -1);
  CHECK(run("cvt.u64.u32", -1) == 0xFFFFFFFF);
  CHECK(run("bfe.s32", 0xF0, 4, 4) == -1);
  CHECK(run("bfi.b32", 5, 0xFFF, 4, 4) == 0xF5F);
  for (const char* opcode :
       {"div.s32", "add.sat.s32", "add.cc.u32", "add.f32", "cvt.rzi.s32.f32", "min.s16x2"})
    CHECK(run(opcode, 1) == 404);
}

TEST_CASE("an opcode says what it does to memory") {
  const Opcode load = "ld.global.nc.L2::128B.v4.f32";
  CHECK((load.space == Space::global && load.bytes() == 16 && !load.writes &&
         load.may_address_global()));
  CHECK(load.with("nc", "").spelling() == "ld.global.L2::128B.v4.f32");
  for (const Opcode opcode :
       {"st.u8", "atom.global.cas.b64", "red.add.f32", "sust.b.1d.b32.trap",
        "wmma.store.d.sync.f32", "cp.async.bulk.global.shared::cta.bulk_group", "multimem.st.f32",
        "frobnicate"})
    CHECK_MESSAGE(opcode.writes, opcode.spelling());
  for (const Opcode opcode : {"ldu.u8", "tex.1d.v4.f32.s32", "cp.async.cg.shared.global",
                              "wmma.load.a.sync.f16", "multimem.ld_reduce.add.f32"})
    CHECK_MESSAGE(!opcode.writes, opcode.spelling());
  CHECK_FALSE(Opcode("st.shared::cta.u32").may_address_global());
}

TEST_CASE("an opcode says whether the assembler may choose its rounding") {
  for (const Opcode opcode : {"mul.f32", "add.ftz.f32", "sub.f64", "mul.bf16x2", "add.f32x2"})
    CHECK_MESSAGE(opcode.is_unrounded(), opcode.spelling());
  for (const Opcode opcode : {"mul.rn.f32", "add.rz.f64", "add.s16x2", "mul.lo.s32", "fma.rn.f32"})
    CHECK_MESSAGE(!opcode.is_unrounded(), opcode.spelling());
}
