#pragma once

// Included before each file into which plant.py has put its changes.

#include <cstdlib>

/// Whether the change of this number is the one that WEIR_MUTANT switches on.
inline bool weir_mutant(long number) {
  static const long chosen = [] {
    const char* text = std::getenv("WEIR_MUTANT");
    return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  }();
  return number == chosen;
}
