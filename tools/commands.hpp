#pragma once

#include <span>

// Each command gets its words, its own name first, and returns the exit status.
namespace sluice::tool {

int compile_command(std::span<char*> words);
int cache_command(std::span<char*> words);
int info_command(std::span<char*> words);

}  // namespace sluice::tool
