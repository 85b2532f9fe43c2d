// The `holdfast` command. It uses only the public interface.
#pragma once

namespace holdfast::command {

/// Returns the exit status.
int run(int count, char** arguments);

}  // namespace holdfast::command
