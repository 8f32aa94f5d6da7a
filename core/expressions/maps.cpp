#include <shunt/error.hpp>

#include "core/expressions/expressions.hpp"
#include "core/graph/map_call.hpp"
#include "core/program/cost.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {

std::vector<Expression> map(MapCall call, const Shape& shape, const std::vector<NodePtr>& inputs,
                            const std::vector<NodePtr>& tables) {
  const auto shared = std::make_shared<MapCall>(std::move(call));
  Body& body = shared->body;
  Inputs used;
  for (NodePtr& input : body.keep_used(SHUNT_OP_INPUT, 0, inputs)) used.push_back(std::move(input));
  shared->input_count = used.size();
  for (NodePtr& table : body.keep_used(SHUNT_OP_GATHER, 1, tables)) used.push_back(std::move(table));
  shared->scalars = body.keep_used(SHUNT_OP_SCALAR, 0, shared->scalars);
  if (!body.has(SHUNT_OP_REPORT)) shared->report = nullptr;
  shared->element_flops = cost_of(body.steps, shared->scalars).flops;
  shared->is_costly = std::ranges::any_of(body.steps, [](const shunt_step& step) {
    return step.opcode == SHUNT_OP_LOOP || shunt_is_a_draw(step.opcode);
  });

  std::vector<Shape> shapes(body.results.size(), shape);
  for (size_t result = 0; result < shapes.size(); ++result) {
    if (body.row_length(result) == 0) continue;
    if (is_complex(DType{body.steps[body.results[result]].dtype})) {
      throw Error("map: a LocalArray that is returned cannot be complex. Return its two parts",
                  Error::Kind::type);
    }
    shared->has_rows = true;
    shapes[result].push_back(body.row_length(result));
    check_shape("map", shapes[result]);
  }
  const NodePtr whole = make(boolean, shape, node_kind::Map{shared}, std::move(used)).node;
  std::vector<Expression> results;
  for (size_t result = 0; result < shapes.size(); ++result) {
    const auto dtype = static_cast<DType>(body.steps[static_cast<size_t>(body.results[result])].dtype);
    results.push_back(make(dtype, shapes[result], node_kind::Pick{result}, {whole}));
    shared->results.push_back(results.back().node);
  }
  return results;
}

}  // namespace shunt::expression
