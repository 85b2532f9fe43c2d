// Code that was compiled elsewhere.
#pragma once

#include "code/fatbin.hpp"
#include "compile/unit.hpp"

namespace holdfast::detail::compile {

/// PTX, a cubin or a fatbin. Throws `CompileError`.
code::Unit load_unit(std::string_view bytes, const std::string& name, Architecture gpu,
                     Where where);

/// What PTX says that it is for.
Target target_of(const ptx::Module& module, const Source& source);

code::Binary binary_from_cubin(std::string bytes, const Source& source, Architecture gpu);

/// Assembles PTX for a GPU that can run it, with the assembler's `options`.
code::Binary binary_from_ptx(std::string text, std::string_view options, const Source& source,
                             Architecture gpu);

/// Machine code that is to run as it is, with the PTX that tells what it does. If the cubin is from
/// PTX for another target, a kernel has PTX only if that assembles to the same. Throws
/// `CompileError`.
code::Binary binary_from_both(std::string cubin, std::string_view suffix, std::string ptx,
                              std::string_view options, const Source& source, Architecture gpu);

/// The entry of a fatbin that the driver would run; and the PTX that is most like that one.
const code::FatbinEntry* best_entry(std::span<const code::FatbinEntry> entries, Architecture gpu);
const code::FatbinEntry* ptx_like(const code::FatbinEntry& entry,
                                  std::span<const code::FatbinEntry> entries);

/// Of `targets`, the newest that runs on `gpu`, with machine code before PTX.
std::optional<std::size_t> best_for(std::span<const Target> targets, Architecture gpu);

/// Code that can be looked at, and says so when it is run on a GPU that none of `targets` is for.
code::Binary for_other_gpus(analysis::Summary summary, const Source& source,
                            std::span<const Target> targets, Architecture gpu);

}  // namespace holdfast::detail::compile
