#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "sim/checks/state/register_search.h"
#include "sim/world/rng.h"
#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// Histories of one register, with times in milliseconds.
class Commands : public HistoryTest {
 protected:
  Commands() { evidence.states["s"] = {.name = "s", .receipt_window = 100ms}; }

  Operation& record(int from, int to, Call call) {
    const std::uint64_t number = evidence.history.size() + 1;
    return evidence.history.emplace_back(Operation{
        number, fmt::format("t{}", number), std::move(call), {from * 1ms, 0}, {to * 1ms, 1}});
  }
  Operation& write(int from, int to, int token, Execution outcome,
                   std::optional<std::string> id = {}) {
    const Instruction command{.target = target, .token = Token(token), .id = std::move(id)};
    return record(from, to, call::Execute{command, std::move(outcome)});
  }
  void compare_and_set(int from, int to, int expected, int token, Execution outcome) {
    const Instruction command{target, Verb::compare_and_set, Token(token), Token(expected)};
    record(from, to, call::Execute{command, std::move(outcome)});
  }
  void read(int from, int to, int token) {
    record(from, to, call::Query{target, 1, std::to_string(token)});
  }
  void trail(std::initializer_list<std::uint64_t> tokens) {
    evidence.trails[target] = std::vector<Token>(tokens.begin(), tokens.end());
  }

  static Receipt found(int token, std::uint64_t sequence, bool applied = true) {
    return {applied, std::to_string(token), 0, sequence, Epoch(1)};
  }
  static Receipt replayed(Receipt receipt) {
    receipt.replayed = true;
    return receipt;
  }
  static Refused refused(ErrorCode code) { return {{code, "no"}}; }

  const RegisterName target{"s", "k"};
};

TEST_F(Commands, CorrectHistoryPassesEveryCheck) {
  write(0, 9, 1, found(2, 2), "x");
  write(1, 8, 2, found(0, 1));
  write(10, 11, 3, Unknown{});
  compare_and_set(10, 11, 3, 4, Unknown{});
  write(12, 13, 5, refused(ErrorCode::conflict), "x");
  write(14, 15, 1, replayed(found(2, 2)), "x");
  read(16, 17, 1);
  compare_and_set(18, 19, 1, 6, found(4, 5, false));
  write(200, 201, 1, found(4, 6), "x");
  trail({2, 1, 3, 4, 1});
  CheckCounts counts{};
  const std::optional<Failure> failure = run_checks(evidence, counts);
  EXPECT_FALSE(failure) << failure->message;
  EXPECT_GT(counts[static_cast<std::size_t>(Check::linearizability)], 0);
}

TEST_F(Commands, StaleReadIsNotLinearizableAndIsShown) {
  write(0, 1, 1, found(0, 1));
  write(2, 3, 2, found(1, 2));
  read(4, 5, 1);
  CheckCounts counts{};
  const Failure failure = run_checks(evidence, counts).value();
  EXPECT_EQ(failure.check, "linearizability");
  EXPECT_THAT(failure.proof, testing::ElementsAre(HasSubstr("write k 2"), HasSubstr("read s/k")));
}

TEST_F(Commands, WriteInDoubtCannotBeSeenAndThenUnseen) {
  write(0, 1, 1, Unknown{});
  read(2, 3, 0);
  read(4, 5, 1);
  EXPECT_EQ(verdict(check_linearizability), "");
  read(6, 7, 0);
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("No order"));
}

TEST_F(Commands, WriteInDoubtCannotPrecedeItsCall) {
  read(0, 1, 1);
  write(2, 3, 1, Unknown{});
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("No order"));
}

TEST_F(Commands, RefusedWriteCannotBeSeen) {
  write(0, 1, 1, refused(ErrorCode::unavailable));
  read(2, 3, 1);
  trail({1});
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("No order"));
  EXPECT_THAT(verdict(check_command_durability), HasSubstr("no command can have done"));
}

TEST_F(Commands, TwoCannotWinOneCompareAndSetWhateverTheirSequencesSay) {
  compare_and_set(0, 5, 0, 1, found(0, 1));
  compare_and_set(0, 5, 0, 2, found(0, 2));
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("No order"));
}

TEST_F(Commands, ReplayedReceiptProvesThatTheWriteHasHappened) {
  write(0, 50, 1, found(0, 1), "x");
  write(1, 2, 1, replayed(found(0, 1)), "x");
  read(3, 4, 0);
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("No order"));
}

TEST_F(Commands, CompareAndSetMustFollowWhatItFound) {
  compare_and_set(0, 1, 7, 1, found(0, 1));
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("should have been rejected"));
}

TEST_F(Commands, LostWriteBreaksDurability) {
  write(0, 1, 1, found(0, 1));
  trail({});
  EXPECT_THAT(verdict(check_command_durability), HasSubstr("not there at the end"));
}

TEST_F(Commands, CommandThatThrewMustLeaveNoTrace) {
  record(0, 1, call::Execute{{target, Verb::raise, Token(1)}, Unknown{}});
  trail({1});
  EXPECT_THAT(verdict(check_command_durability), HasSubstr("no command can have done"));
}

TEST_F(Commands, RetryThatRanAgainBreaksExactlyOnce) {
  write(0, 1, 1, found(1, 2));
  trail({1, 1});
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("2 times"));
}

TEST_F(Commands, IdMayNotRunTwiceWithinItsWindow) {
  write(0, 1, 1, found(0, 1), "x");
  write(50, 99, 1, found(1, 2), "x");
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("ran twice"));
}

TEST_F(Commands, WithoutAWindowAnIdNeverRunsAgain) {
  write(0, 1, 1, found(0, 1), "x");
  write(3'600'000, 3'600'001, 1, found(1, 2), "x");
  EXPECT_EQ(verdict(check_command_exactly_once), "");
  evidence.states["s"].receipt_window = 0s;
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("ran twice"));
}

TEST_F(Commands, WithoutAWindowCallsInDoubtWriteOnceBetweenThem) {
  write(0, 1, 1, Unknown{}, "x");
  write(500, 501, 2, Unknown{}, "x");
  trail({1, 2});
  EXPECT_EQ(verdict(check_command_exactly_once), "");
  evidence.states["s"].receipt_window = 0s;
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("wrote 2 times"));
  trail({2});
  EXPECT_EQ(verdict(check_command_exactly_once), "");
}

TEST_F(Commands, WithoutAWindowAReceiptIsNeverForgotten) {
  write(0, 1, 1, found(0, 1), "x");
  record(3'600'000, 3'600'001, call::CommandReceipt{target, "x"});
  EXPECT_EQ(verdict(check_command_exactly_once), "");
  evidence.states["s"].receipt_window = 0s;
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("forgotten"));
}

TEST_F(Commands, PageHasJustTheWrittenKeysOfItsRangeInOrder) {
  write(0, 1, 1, found(0, 1));
  auto& listing = std::get<call::ListKeys>(record(2, 3, call::ListKeys{"s", {}}).call);
  const auto verdict_on = [&](KeyPage page) {
    listing.answer = std::move(page);
    return verdict(check_listings);
  };
  EXPECT_EQ(verdict_on({{"k"}, std::nullopt}), "");
  EXPECT_EQ(verdict_on({{}, "k"}), "");
  EXPECT_THAT(verdict_on({{}, "l"}), HasSubstr("is not listed"));
  EXPECT_THAT(verdict_on({{"k"}, "k"}), HasSubstr("outside its page"));
  EXPECT_THAT(verdict_on({{"k", "k"}, std::nullopt}), HasSubstr("out of order"));
  EXPECT_THAT(verdict_on({{"j", "k"}, std::nullopt}), HasSubstr("no command can have"));
}

TEST_F(Commands, ReceiptsOfOneRunMustAgree) {
  write(0, 1, 1, found(0, 1), "x");
  write(2, 3, 1, replayed(found(1, 1)), "x");
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("differ"));
}

TEST_F(Commands, ConflictMustBeReal) {
  write(0, 1, 1, found(0, 1), "x");
  write(2, 3, 1, refused(ErrorCode::conflict), "x");
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("no other data"));
}

TEST_F(Commands, ReceiptMustBeFoundWithinItsWindow) {
  write(0, 1, 1, found(0, 1), "x");
  record(2, 3, call::CommandReceipt{target, "x"});
  EXPECT_THAT(verdict(check_command_exactly_once), HasSubstr("forgotten"));
}

TEST_F(Commands, SequencesMustFollowRealTime) {
  write(0, 1, 1, found(0, 2));
  write(2, 3, 2, found(1, 1));
  EXPECT_THAT(verdict(check_command_ordering), HasSubstr("had been acknowledged"));
}

TEST_F(Commands, SequencesMustFollowOneTasksCalls) {
  write(0, 5, 1, found(2, 2)).task = "t";
  write(1, 6, 2, found(0, 1)).task = "t";
  EXPECT_THAT(verdict(check_command_ordering), HasSubstr("out of order"));
}

TEST_F(Commands, SequencesMustFollowTheTrail) {
  write(0, 5, 1, found(0, 2));
  write(1, 6, 2, found(1, 1));
  trail({1, 2});
  EXPECT_THAT(verdict(check_command_ordering), HasSubstr("order of their sequences"));
}

TEST_F(Commands, EpochsMayNotDecrease) {
  write(0, 1, 1, Receipt{true, "0", 0, 1, Epoch(2)});
  write(2, 3, 2, found(1, 2));
  EXPECT_THAT(verdict(check_fencing), HasSubstr("after epoch 2"));
}

TEST_F(Commands, OldClientsMustWorkUntilTheirVersionIsRetired) {
  write(2, 3, 1, refused(ErrorCode::incompatible));
  EXPECT_THAT(verdict(check_liveness), HasSubstr("had not retired"));
  record(0, 1, call::RetireVersion{"s"});
  EXPECT_EQ(verdict(check_liveness), "");
}

TEST_F(Commands, DivergenceThatANodeReportsBreaksConvergence) {
  evidence.reports.push_back(
      {1ms, NodeId(2), trace::Diverged{PartitionId(2), GroupId(2), LogIndex(7)}});
  EXPECT_THAT(verdict(check_convergence), HasSubstr("differs from its leader"));
}

/// Tries every order, in each of which an access in doubt takes effect only if it can.
bool some_order_fits(const std::vector<Access>& accesses) {
  std::vector<std::size_t> order(accesses.size());
  std::iota(order.begin(), order.end(), 0);
  const auto fits = [&] {
    Token held;
    Moment latest_call;
    for (const std::size_t index : order) {
      const Access& access = accesses[index];
      latest_call = std::max(latest_call, access.invoked);
      const bool finds = access.finds.value_or(held) == held;
      if (access.completed < latest_call || (!finds && access.completed != kNever)) return false;
      if (finds) held = access.leaves.value_or(held);
    }
    return true;
  };
  while (!fits()) {
    if (!std::ranges::next_permutation(order).found) return false;
  }
  return true;
}

TEST(OrderSearch, AgreesWithTryingEveryOrder) {
  const Operation operation{.call = call::GetStatus{}};
  Rng rng(1);
  int possible = 0;
  constexpr int kHistories = 3000;
  for (int round = 0; round < kHistories; ++round) {
    std::vector<Access> accesses(6, {&operation});
    for (Access& access : accesses) {
      access.invoked = {rng.between(0us, 20us), 0};
      const bool in_doubt = rng.percent(40);
      if (!in_doubt) access.completed = {access.invoked.time + rng.between(0us, 12us), 1};
      if (!in_doubt || rng.percent(60)) access.finds = Token(rng.below(3));
      if (in_doubt || rng.percent(60)) access.leaves = Token(rng.below(3));
    }
    const bool fits = some_order_fits(accesses);
    possible += fits ? 1 : 0;
    ASSERT_EQ(search_order(accesses, 10'000).verdict,
              fits ? SearchResult::Verdict::linearizable : SearchResult::Verdict::impossible)
        << "history " << round;
  }
  EXPECT_GT(possible, kHistories / 10);
  EXPECT_LT(possible, kHistories * 9 / 10);
}

TEST_F(Commands, SearchThatRunsOutOfBudgetFails) {
  // Any subset of these pairs can come first, and no order explains the read.
  for (int token = 1; token <= 20; ++token) {
    write(0, 1, token, Unknown{});
    read(0, 100, token);
  }
  read(0, 100, 999);
  EXPECT_THAT(verdict(check_linearizability), HasSubstr("steps back"));
}

}  // namespace
}  // namespace weir::sim
