"""Drives the console in headless Chromium, against three real nodes.

If SCREENSHOTS names a folder, a picture of each screen is left there.
"""

import os
import pathlib
import shutil
import time
import unittest

from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from nodes import PROGRAMS, Nodes, eventually

MARKUP = '<img src=x onerror="alert(1)">'
LISTS = ["", "cluster", "flow", "streams", "queues", "timers", "failures", "mqtt", "kafka"]


class Console(Nodes):
    def setUp(self):
        super().setUp()
        self.start_cluster()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update", "no-proxy-server",
                 "host-resolver-rules=MAP other.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 f"user-data-dir={self.folder / 'profile'}"]
        for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.addCleanup(self.browser.quit)
        self.resize(1280)

    def resize(self, width, height=800):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def text(self):
        return self.browser.execute_script("return document.body.innerText")

    def sees(self, *texts):
        try:
            eventually(lambda: all(each in self.text() for each in texts))
        except TimeoutError:
            self.fail(f"{texts} are not all in:\n{self.text()}\n{self.browser.get_log('browser')}")

    def visit(self, screen, *texts):
        self.browser.get(f"{self.url()}/#/{screen}")
        eventually(lambda: self.browser.find_elements(By.TAG_NAME, "main") and "Looking…" not in self.text())
        self.sees(*texts)

    def press(self, label, within=""):
        def pressed():
            try:
                self.browser.find_element(By.XPATH, f"{within}//*[self::button or self::a][.='{label}']").click()
                return True
            except (NoSuchElementException, StaleElementReferenceException):
                return False
        eventually(pressed)

    def type(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, label):
        for _ in range(60):
            self.type(Keys.TAB)
            if self.browser.switch_to.active_element.text == label:
                return
        self.fail(f"the keyboard does not reach {label}")

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.browser.save_screenshot(str(pathlib.Path(folder) / f"{name}.png"))

    def tour(self, mood, screens):
        """Each screen opens, shows no markup of a user's as an element, and fits a telephone."""
        for screen in screens:
            name = f"{mood}-{''.join(letter for letter in screen if letter.isalnum()) or 'overview'}"
            self.visit(screen)
            self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])
            self.photograph(name)
            self.resize(360)
            self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), 360, screen)
            self.photograph(name + "-narrow")
            self.resize(1280)

    def expect_no_errors(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def fill(self):
        call = self.call
        call("POST", "streams", {"name": "orders", "bindings": ["orders/#"], "partitions": 3})
        call("POST", "streams", {"name": "audit", "bindings": ["orders/+/paid", MARKUP]})
        call("POST", "queues", {"name": "packing", "bindings": ["orders/+/new"], "max_deliveries": 1})
        call("POST", "publish", MARKUP.encode(), topic="orders/eu/new", key=MARKUP, header=f"{MARKUP}=1")
        call("POST", "publish", b'{"order":"o-1","total":12345678901234567890}', topic="orders/eu/new", type="Order")
        call("POST", "publish", b'{"call":"ana"}', topic="reminders", delay="2h", id="call-17")
        call("GET", "streams/orders/messages", consumer="billing", count=1)
        self.add_mqtt_session(MARKUP)
        self.add_kafka_group("analytics", "orders")

    def work(self, seconds):
        for tick in range(seconds * 5):
            self.call("POST", "publish", {"messages": [
                {"topic": "orders/us/new", "key": f"k{n}", "value": {"order": f"o-{tick}-{n}"}} for n in range(3 + tick % 17)]})
            leases = [each["lease"] for each in self.call("POST", "queues/packing/take", {"count": 12})["messages"]]
            self.call("POST", "queues/packing/ack", {"leases": leases})
            time.sleep(0.2)

    def test_an_operator_sees_it_through_a_night(self):
        self.visit("", "All is well", "no stream or queue yet")
        self.tour("empty", LISTS)
        self.fill()
        lease = self.call("POST", "queues/packing/take")["messages"][0]["lease"]
        self.call("POST", "queues/packing/nack", {"lease": lease})
        broken = self.spawn([PROGRAMS / "teller-application"], "ready", BROKEN="before")
        self.call("POST", "requests/teller.Pay", {"account": MARKUP, "amount": 5}, key=MARKUP)
        self.work(60 if os.environ.get("SCREENSHOTS") else 4)
        self.visit("", "Something needs attention", "has given up on 1 message", "Handlers have failed on 1 message")
        details = ["streams/orders", "streams/%24event", "queues/packing", "failures/%24error%3A0", "saga/command%3A0",
                   "mqtt/%3Cimg%20src%3Dx%20onerror%3D%22alert(1)%22%3E"]
        self.tour("busy", LISTS + details)

        self.visit("streams/orders")
        self.browser.find_element(By.NAME, "contains").send_keys("total", Keys.ENTER)
        self.sees("The oldest first", "12345678901234567890")
        self.browser.find_element(By.TAG_NAME, "summary").click()
        self.sees('"total": 12345678901234567890')
        self.photograph("busy-search")

        self.kill(3)
        self.visit("", "Something is broken", "Node 3 at", "weir node remove 3")
        self.visit("cluster", "Node 3 is down.")
        self.call("POST", "handoffs", {"name": "audit", "to": [3]})
        self.sees("audit/0 is moving to nodes 3.")
        self.tour("broken", LISTS + details)
        self.visit("cluster")
        self.press("Abort")
        self.press("Abort", "//dialog")
        self.sees("has been aborted")

        # By keyboard alone: from the failure to its retry.
        broken.kill()
        self.spawn([PROGRAMS / "teller-application"], "ready")
        self.visit("failures", "the books are closed")
        self.tab_to("$error:0")
        self.type(Keys.ENTER)
        self.sees("teller.Pay", "teller.Paid", "weir.HandlerFailure")
        self.tab_to("Retry")
        self.type(Keys.ENTER)
        self.sees("Leave it")
        self.photograph("broken-question")
        self.type(Keys.TAB, Keys.ENTER)
        self.sees("The handler gets the message again", "Retry of teller.Paid", "teller.Booked")
        self.photograph("broken-retried")

        self.visit("queues/packing", MARKUP)
        self.press("Purge")
        self.type(Keys.ENTER)
        self.press("Redrive")
        self.press("Redrive", "//dialog")
        self.sees("Redriven: 1 message")
        self.assertEqual(self.call("GET", "queues/packing")["counts"]["purged"], 0)
        self.press("Delete the queue")
        self.press("Delete the queue", "//dialog")
        self.sees("has been deleted", "There are no queues")

        self.start(3)
        self.visit("", "All is well")
        self.expect_no_errors()

    def test_it_tells_when_the_majority_and_then_its_own_node_have_gone(self):
        self.fill()
        self.visit("", "Nodes up")
        self.kill(2)
        self.kill(3)
        self.sees("The cluster has no leader", "Node 2 at", "Node 3 at")
        self.tour("lost", ["", "cluster", "flow", "streams", "queues"])
        self.expect_no_errors()
        self.kill(1)
        self.visit("", "The console is out of touch", "open the console of another")
        self.photograph("lost-node")

    def test_it_asks_for_a_login_once_there_are_users(self):
        self.call("POST", "users", {"name": "root", "password": "pässword", "grants": [{"right": "admin", "namespace": "*"}]})
        self.login = "root:pässword"
        self.call("POST", "streams", {"name": "elsewhere", "bindings": ["a"]}, namespace="staging")
        self.browser.get(self.url() + "/#/streams")
        self.sees("Log in to Weir")
        self.expect_no_errors()
        self.type("root", Keys.TAB, "pässwor", Keys.ENTER)
        self.sees("The user or the password is wrong")
        self.photograph("login")
        self.browser.find_element(By.NAME, "password").send_keys("d", Keys.ENTER)
        self.sees("root on node 1", "There are no streams")
        self.browser.find_element(By.TAG_NAME, "select").send_keys("staging")
        self.sees("elsewhere")
        self.press("Log out")
        self.sees("Log in to Weir")

    def test_another_sites_page_reaches_nothing(self):
        self.call("POST", "streams", {"name": "log", "bindings": ["log"]})
        self.browser.get(self.url().replace("127.0.0.1", "other.example"))
        self.sees("is not a name of this node")
        self.browser.execute_async_script("""
            const [node, done] = arguments;
            Promise.allSettled([node, ''].map(base =>
              fetch(base + '/v1/publish?topic=log', {method: 'POST', mode: 'no-cors', body: 'x'}))).then(() => done());
            """, self.url())
        self.assertEqual(self.call("GET", "streams/log/messages")["messages"], [])
        self.assertRegex(self.fetch("GET", "/metrics")[1].decode(), r'operation="",status="403"} [3-9]')


if __name__ == "__main__":
    unittest.main()
