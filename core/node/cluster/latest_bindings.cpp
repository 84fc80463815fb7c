#include "core/node/cluster/latest_bindings.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/catalog/machine.h"

namespace weir::node {

void LatestBindings::Round::then(Done done) {
  ended_ ? done(result_) : waiting_.push_back(std::move(done));
}

void LatestBindings::Round::end(std::optional<CatalogVersion> result) {
  ended_ = true;
  result_ = result;
  for (const Done& done : std::exchange(waiting_, {})) done(result);
}

LatestBindings::LatestBindings(const partition::Context& context, const CatalogView& view,
                               const Replicas& replicas, Peers& peers)
    : context_(context),
      view_(view),
      replicas_(replicas),
      peers_(peers),
      // An answer to a question from before a restart must not pass for a new one.
      question_{{}, context.environment.random.next()},
      begin_(context.environment.tasks, [this] { begin(); }) {}

std::optional<CatalogVersion> LatestBindings::answer_for(GroupId group, LogIndex after) const {
  const partition::Replica* voter = replicas_.find(group);
  if (voter == nullptr || voter->partition() != kCatalogPartition || !voter->votes() ||
      voter->has_unapplied_change(after)) {
    return std::nullopt;
  }
  // From that commit point on, another group may have changed the catalog.
  const partition::Ownership& ownership = voter->ownership();
  if (ownership.frozen && ownership.frozen->committed) return std::nullopt;
  return catalog::catalog_of(voter->machine()).bindings;
}

bool LatestBindings::known() const {
  const catalog::Catalog& catalog = *view_.catalog();
  const catalog::Placement& voters = catalog.own.owner;
  if (voters.members.size() > 1) return false;
  const partition::Replica* voter = replicas_.find(voters.group);
  return voter != nullptr && answer_for(voters.group, voter->last_index()) == catalog.bindings;
}

std::shared_ptr<LatestBindings::Round> LatestBindings::ask() {
  if (!next_) next_ = std::make_shared<Round>();
  if (!open_) begin_.request();
  return next_;
}

void LatestBindings::begin() {
  if (open_ || !next_) return;
  open_ = std::exchange(next_, nullptr);
  // A round's answers all come after the publishes that wait for it.
  WEIR_ASSERT(!open_->ended_);
  began_ = context_.now();
  question_ = {GroupId(), question_.round + 1};
  send_questions();
}

void LatestBindings::send_questions() {
  WEIR_ASSERT(open_ != nullptr);
  const std::shared_ptr<const catalog::Catalog> catalog = view_.catalog();
  const catalog::Placement& voters = catalog->own.owner;
  if (std::exchange(question_.group, voters.group) != voters.group) answers_.clear();
  bool own_is_due = false;
  for (const Member& voter : voters.members) {
    if (answers_.contains(voter.node)) continue;
    own_is_due = own_is_due || voter.node == context_.self;
    if (voter.node != context_.self) peers_.send(voter.node, question_);
  }
  if (own_is_due) on_question(context_.self, question_);
}

void LatestBindings::on_question(NodeId from, const BindingsQuestion& question) {
  const partition::Replica* voter = replicas_.find(question.group);
  if (voter == nullptr) return;
  Asked& asked = asked_[from];
  if (asked.question != question) asked = {question, voter->last_index()};
  answer_questions();
}

void LatestBindings::answer_questions() {
  std::optional<BindingsAnswer> own;
  std::erase_if(asked_, [&](const auto& each) {
    const auto& [node, asked] = each;
    const std::optional<CatalogVersion> bindings = answer_for(asked.question.group, asked.after);
    if (!bindings) return replicas_.find(asked.question.group) == nullptr;
    const BindingsAnswer answer{asked.question, *bindings};
    if (node == context_.self) {
      own = answer;
    } else {
      peers_.send(node, answer);
    }
    return true;
  });
  if (own) on_answer(context_.self, *own);
}

void LatestBindings::on_answer(NodeId from, const BindingsAnswer& answer) {
  const catalog::Placement& voters = view_.catalog()->own.owner;
  if (!open_ || answer.question != question_ || question_.group != voters.group) return;
  answers_[from] = answer.bindings;
  if (answers_.size() < catalog::quorum_of(voters.members)) return;
  CatalogVersion latest;
  for (const auto& [voter, bindings] : answers_) latest = std::max(latest, bindings);
  if (next_) begin_.request();
  std::exchange(open_, nullptr)->end(latest);
}

void LatestBindings::on_catalog() {
  answer_questions();
  if (open_ && question_.group != view_.catalog()->own.owner.group) send_questions();
}

void LatestBindings::tick() {
  answer_questions();
  if (open_) send_questions();
  if (!open_ || context_.now() - began_ <= context_.link_timeout) return;
  open_->end(std::nullopt);
  if (next_) std::exchange(next_, nullptr)->end(std::nullopt);
}

}  // namespace weir::node
