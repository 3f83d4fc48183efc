"""Clock times and durations work in the form and in JSON."""

from showcase import FIXED

import nearkin
from nearkin.model.model import Model


def test_times_are_hinted_and_taken_as_text(saved, connect):
    rows = (f"{n}:30,{n + 10}:00:00,{'late' if n > 17 else 'early'}\n" for n in range(24))
    client = connect(Model.fit(nearkin.read(saved("at,trip,class\n" + "".join(rows))), FIXED))
    page = client.get("/").text
    assert "usually 01:30 to 22:30" in page and "usually 11:00:00 to 32:00:00" in page
    asked = [{"at": "9:30 PM", "trip": "1d 7h"}, {"at": "上午8:00", "trip": "PT18H"}]
    answers = client.post("/predict", json={"rows": asked}).json()["predictions"]
    assert [answer["prediction"] for answer in answers] == ["late", "early"]
    refused = client.post("/predict", json={"rows": [{"at": 9, "trip": "1h"}]})
    assert refused.is_client_error and "holds clock times" in refused.text
