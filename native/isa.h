#pragma once

#include <vector>

#include "program.h"

namespace shapewise {

// The kernel builds that this processor can run, the fastest last.
std::vector<const InstructionSet*> supported_instruction_sets();

}  // namespace shapewise
