import pytest

from monitor.board.api import MAX_BODY
from monitor.board.guard import Tokens, tokens_for
from monitor.errors import InputError
from tests.board.records import alarmed, alert, board_of, fleet_of, snapshot
from tests.board.running import call, threaded

TOKEN = "sixteen-or-more-characters"
ORDER = {"action": "acknowledge", "unit": "u", "alarms": [alert().id], "who": "A"}


@pytest.fixture
def board(bundle):
    fleet = fleet_of(bundle.plant)
    alarmed(fleet)
    return board_of(bundle, fleet, lambda: 7.0)


@pytest.fixture
def api(board):
    with threaded(board.application(Tokens())) as address:
        yield address + "api/v1/"


def test_an_action_is_logged_with_who_and_when(api):
    assert call(api + "fleet")[1]["unacknowledged"] == 1
    assert call(api + "actions", ORDER)[0] == 200
    assert call(api + "fleet")[1]["unacknowledged"] == 0
    call(api + "actions", ORDER | {"action": "shelve", "seconds": 60, "reason": "known"})
    log = [(e["action"], e["who"], e["at"], e["until"]) for e in call(api + "actions?unit=u")[1]]
    assert log == [("shelve", "A", 7, 67), ("acknowledge", "A", 7, None)]


def test_an_action_that_was_not_stored_is_not_shown_as_done(api, board):
    async def unreachable(_):
        raise ConnectionError("no broker")

    board.record = unreachable
    status, answer = call(api + "actions", ORDER)
    assert status == 503 and "no broker" in answer["error"]
    assert call(api + "fleet")[1]["unacknowledged"] == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("unit", None, 400, "name="),
        ("unit?name=v", None, 404, "'v'"),
        ("unit?name=u&tag=Q", None, 400, "'Q'"),
        ("actions", ORDER | {"run": "former"}, 409, "another run"),
        ("actions?limit=-1", None, 400, "limit"),
        ("exercise", None, 404, "Not Found"),
        ("actions", b"{", 400, "truncated"),
        ("actions", b"[" * 9000, 400, "Expected `object`"),
        ("actions", b" " * 2 * MAX_BODY, 413, "size"),
        ("actions", ORDER | {"who": " "}, 400, "who"),
        ("actions", ORDER | {"alarms": ["x"]}, 404, "'x'"),
        ("actions", ORDER | {"action": "shelve"}, 400, "seconds"),
        ("actions", ORDER | {"action": "shelve", "seconds": 1e9}, 400, "43200"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(api, board, path, body, status, words):
    answer = call(api + path, body)
    assert answer[0] == status and words in answer[1]["error"]
    assert not list(board.fleet.actions)


def test_any_name_can_be_asked_for(api, board):
    board.fleet.take(snapshot("../a b/#?"), 0)
    assert call(api + "unit?name=..%2Fa+b%2F%23%3F")[1]["readings"]["P"] == 155


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "cross-site"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),
        ({"host": "rebound.example:80", "sec_fetch_site": "same-origin"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"content_type": "text/plain"}, 415),
        ({"host": "localhost:80", "origin": "http://localhost:80"}, 200),
        ({"host": "[::1]:80", "sec_fetch_site": "same-origin"}, 200),
    ],
)
def test_only_the_boards_own_page_can_act(api, board, headers, status):
    assert call(api + "actions", ORDER, **headers)[0] == status
    assert len(list(board.fleet.actions)) == (status == 200)


def test_a_rebound_name_cannot_read_either(api):
    assert call(api + "fleet", host="rebound.example")[0] == 403


def test_a_token_guards_every_route_that_holds_data(board):
    app = board.application(Tokens(TOKEN))
    routes = [(each.method, each.resource.canonical) for each in app.router.routes()]
    guarded = [(method, path) for method, path in routes if path.startswith("/api")]
    assert {path for _, path in set(routes) - set(guarded)} == {
        "/",
        "/trainee",
        "/static",
        "/static/plotly.js",
    }
    with threaded(app) as address:
        for method, path in guarded:
            body = ORDER if method == "POST" else None
            assert call(address + path[1:], body)[0] == 401
            assert call(address + path[1:], body, authorization=f"Bearer {TOKEN}é")[0] == 401
        right = {"authorization": f"Bearer {TOKEN}", "host": "board.example"}
        assert call(address + "api/v1/actions", ORDER, **right)[0] == 200
        assert call(address)[0] == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "board.example"])
def test_beyond_loopback_there_is_always_a_token(host):
    assert len({tokens_for(host, None).full, tokens_for(host, None).full} - {None}) == 2
    assert tokens_for(host, TOKEN).full == TOKEN
    with pytest.raises(InputError, match="16 to 512"):
        tokens_for(host, "short")


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_none(host):
    assert tokens_for(host, None) == Tokens()


def test_the_server_withholds_the_answer_from_a_trainee(board):
    tokens = tokens_for("127.0.0.1", TOKEN, trainees=True)
    trainee = {"authorization": f"Bearer {tokens.trainee}"}
    with threaded(board.application(tokens)) as address:
        api = address + "api/v1/"
        call(api + "actions", ORDER, authorization=f"Bearer {TOKEN}")
        for path in ("fleet", "unit?name=u", "actions"):
            status, answer = call(api + path, **trainee)
            assert (status, "LOCA" in str(answer), "coolant" in str(answer)) == (200, False, False)
        for path in ("why?name=u", "history", "debrief?unit=u", "recording?unit=u"):
            assert call(api + path, **trainee)[0] == 403
        assert call(api + "actions", ORDER, **trainee)[0] == 404
