#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using enum AccessAttempt::Kind;
using enum AccessAttempt::Answer;

/// The guest's rights are narrow at first, and wide from the tenth second on.
class AccessChecks : public HistoryTest {
 protected:
  AccessChecks() {
    evidence.access.editions = {{1s, {"a/{user}/#"}, {"a/+"}}, {10s, {"#"}, {"a/#"}}};
  }

  std::string verdict_on(AccessAttempt::Kind kind, const char* subject,
                         AccessAttempt::Answer answer, Duration at = 5s,
                         std::optional<std::size_t> oldest = 1) {
    evidence.access.attempts = {{kind, subject, at, at, answer, oldest}};
    return verdict(check_access);
  }
};

TEST_F(AccessChecks, AFilterLetsThroughItsTopicsAndNoOthers) {
  EXPECT_EQ(verdict_on(publish, "a/guest", served), "");
  EXPECT_EQ(verdict_on(publish, "a/other/x", refused), "");
  EXPECT_THAT(verdict_on(publish, "a/other/x", served), HasSubstr("a/other/x was served"));
  EXPECT_THAT(verdict_on(publish, "a/guest/x", refused), HasSubstr("a/guest/x was denied"));
}

TEST_F(AccessChecks, ASubscriptionOrAStreamMustLieWhollyWithinARight) {
  EXPECT_EQ(verdict_on(subscribe, "a/x", served), "");
  EXPECT_THAT(verdict_on(subscribe, "a/#", served), HasSubstr("was served"));
  EXPECT_THAT(verdict_on(subscribe, "+/x", served), HasSubstr("was served"));
  EXPECT_THAT(verdict_on(AccessAttempt::Kind::read, "", served),
              HasSubstr("read of guarded was served"));
  EXPECT_EQ(verdict_on(AccessAttempt::Kind::read, "", served, 11s), "");
}

TEST_F(AccessChecks, OldRightsCountOnlyWhileANodeStillHasThem) {
  EXPECT_EQ(verdict_on(publish, "b", refused, 11s, 1), "");
  EXPECT_THAT(verdict_on(publish, "b", refused, 11s, 2), HasSubstr("was denied"));
  EXPECT_EQ(verdict_on(publish, "b", served, 5s, std::nullopt), "");
}

TEST_F(AccessChecks, NoTrespassIsServedAndNoHonestUserRefused) {
  EXPECT_EQ(verdict_on(trespass, "a stranger got in", refused), "");
  EXPECT_THAT(verdict_on(trespass, "a stranger got in", served), HasSubstr("a stranger got in"));
  EXPECT_THAT(verdict_on(send_effect, "", refused), HasSubstr("taken for a repeat"));
  EXPECT_THAT(verdict_on(log_in, "", refused), HasSubstr("right password"));
}

}  // namespace
}  // namespace weir::sim
