// Params and buffers whose types are known only from the graph.
#pragma once

#include <holdfast/graph_exec.hpp>

namespace holdfast::command {

void set_param(GraphExec& exec, const std::string& name, const std::string& text);
/// Binds the buffer to a copy of the file's bytes or, if it has memory of its own, writes them.
void load_buffer(GraphExec& exec, const std::string& name, const std::string& path);
void print_buffer(GraphExec& exec, const std::string& name);

}  // namespace holdfast::command
