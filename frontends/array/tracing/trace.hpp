#pragma once

#include <map>
#include <set>
#include <shunt/map.hpp>

#include "core/program/comparison.hpp"
#include "core/program/tracer.hpp"
#include "frontends/array/tracing/blocks.hpp"
#include "frontends/array/tracing/tables.hpp"

namespace shunt {

/// One call of a map's lambda.
class Trace {
 public:
  using Complaint = std::function<std::string(int64_t value)>;

  static constexpr const char* left_early =
      "map: a loop was left by a C++ break or return, which would end only its tracing. Write "
      "break_if(condition)";

  Trace(std::span<const Array> arrays, Outline& outline, Purpose purpose);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() = default;

  /// While the lambda runs, this is the thread's innermost.
  void record(const std::function<void(detail::Mapping&)>& lambda);

  /// Null if there is none.
  static Trace* innermost();
  /// Throws, in the name of `function`, if there is none.
  static Trace& current(std::string_view function);
  /// The one that may use the value now. Throws if there is none.
  static Trace& of(const Traced& value) { return of(value.trace_, value.variable_); }
  static Trace& of(const LocalArray& values) { return of(values.trace_, values.variable_); }

  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  Tracer& tracer() { return tracer_; }
  Tables& tables() { return tables_; }
  Blocks& blocks() { return blocks_; }

  // Checks: see calls.cpp.

  [[nodiscard]] Listing listing() const { return {tracer_.steps(), scalars_, results_}; }
  /// Whether the two do the same, but for the bodies that this one has skipped.
  [[nodiscard]] bool agrees_with(const Trace& other) const;
  /// Whether there is a match, and the tables and inputs that it pairs are equal.
  [[nodiscard]] bool reads_the_same(const std::optional<Match>& match, const Trace& other) const;
  /// What a generator gives in place of its next draw, if the call is one that must leave no mark on it.
  static std::optional<uint64_t> stand_in_draw(uint64_t generator_made);
  /// For a traced draw. False if its number does not matter.
  bool takes_a_draw();
  [[nodiscard]] bool has_drawn() const { return has_drawn_; }
  [[nodiscard]] bool has_drawn_an_array() const { return has_drawn_an_array_; }

  // Variables: see variables.cpp.

  /// A new one that starts with this value.
  Traced hold(StepId value);
  /// The same, for a read that still lacks an index.
  Traced hold_row(StepId position, Tables::Row row);
  /// One that stands for an element of a local array. It lasts as long as the trace.
  Traced& refer_to(StepId array, StepId index);
  static void note_end_of(const Traced& variable) noexcept;
  static void make_unset(Traced& variable);
  /// Those in sight that have no type yet, newest first.
  [[nodiscard]] std::vector<StepId> unset_variables() const;
  /// The positions and types of those among them that have one by now.
  [[nodiscard]] std::vector<std::pair<size_t, DType>> types_given_to(std::span<const StepId> variables) const;
  /// Does nothing if it has one.
  void give_type(StepId variable, DType dtype);
  static void assign(Traced& variable, const TracedArgument& value);
  static StepId variable_of(const Traced& value) { return value.variable_; }
  static StepId variable_of(const LocalArray& values) { return values.variable_; }
  /// Null unless it is a C++ number.
  static const Scalar* number_in(const TracedArgument& x) { return std::get_if<Scalar>(&x.value_); }
  static const Traced* traced_in(const TracedArgument& x) {
    return std::holds_alternative<const Traced*>(x.value_) ? std::get<const Traced*>(x.value_) : nullptr;
  }
  /// Nothing unless it is a C++ integer.
  static std::optional<int64_t> integer_in(const TracedArgument& x);
  /// A C++ number has the type that a variable made from it has.
  StepId value_of(const TracedArgument& x);
  /// As int64, or as bool. These throw, in the name of `function`, if it is of another kind.
  StepId integer_of(std::string_view function, const TracedArgument& x);
  StepId truth_of(std::string_view function, const TracedArgument& x);
  /// For a variable that cannot change its type. Throws if something would be lost.
  StepId fitted(const TracedArgument& x, DType dtype);

  // What the body reads.

  StepId input(const Expression& x);
  /// The element's position in a row-major value with these strides.
  StepId position(const Strides& strides);
  StepId scalar(DType dtype, shunt_scalar value);
  StepId integer(int64_t value) { return scalar(int64, {.integer = value}); }

  // Blocks.

  /// Throws if a block has destroyed one.
  void require_outer_variables() const;
  /// What was made for a While's first condition ends only now.
  void begin_body() { steps_before_a_body_ = tracer_.size(); }
  /// The rounds of the open loops, outermost first.
  std::vector<StepId> rounds();

  /// What to report for an int64, so that evaluating the map throws the complaint.
  StepId code_for(StepId value, Complaint complaint);
  void report_if(StepId condition, StepId value, Complaint complaint);

  void add_result(StepId step) { results_.push_back(step); }
  std::vector<Array> finish();

 private:
  friend class detail::Mapping;

  static Trace& of(uint64_t trace, StepId variable);
  /// Null if the value is not this thread's to use now.
  static Trace* owner_of(const Traced& value);
  static void make_anew(Traced& variable, const TracedArgument& value);
  StepId load(const Traced& value);
  void move_excess_scalars_to_tables(Body& body);

  uint64_t id_;
  Purpose purpose_;
  Trace* outer_;
  std::span<const Array> arrays_;
  Shape shape_;
  Tracer tracer_;
  Tables tables_{*this};
  Blocks blocks_;
  std::vector<NodePtr> inputs_;
  std::map<std::vector<int64_t>, StepId> positions_;
  std::vector<shunt_scalar> scalars_;
  std::vector<Complaint> complaints_;
  std::set<StepId> untyped_;
  std::vector<StepId> results_;
  struct Element {
    Traced reference;
    StepId array;
    StepId index;
  };
  std::map<StepId, Element> elements_;  ///< by the reference's variable
  size_t steps_before_a_body_ = 0;
  bool lost_an_outer_variable_ = false;
  bool has_drawn_ = false;
  bool has_drawn_an_array_ = false;
};

}  // namespace shunt
