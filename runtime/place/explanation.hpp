#pragma once

#include <shunt/explanation.hpp>

#include "runtime/place/candidates.hpp"

namespace shunt {

/// `notes` are sentences to end it with.
Explanation explanation_of(const Candidates& candidates, std::vector<std::string> notes);

}  // namespace shunt
