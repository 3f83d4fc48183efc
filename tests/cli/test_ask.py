def test_ask_gives_ranges_and_choices_then_the_answer_with_its_neighbours(nearkin, model):
    result = nearkin("ask m.nearkin", typed="209\nBlue\n")
    assert "height (usually 15" in result.err and "team (blue, red)" in result.err
    assert "Prediction: yes" in result.out and "p17" in result.out


def test_a_bad_value_is_asked_for_again(nearkin, model):
    result = nearkin("ask m.nearkin", typed="tall\n151\ngreen\nred\nquit\n200\nred\n")
    assert '"tall"' in result.err and '"green"' in result.err
    assert result.out.count("Prediction") == 1 and "Prediction: no" in result.out


def test_an_empty_answer_is_a_missing_value_and_ask_goes_on(nearkin, model):
    printed = nearkin("ask m.nearkin", typed="205\n\n152\nred\n").out
    assert "(missing)" in printed
    assert printed.index("Prediction: yes") < printed.index("Prediction: no")


def test_input_that_ends_early_gets_no_answer(nearkin, model):
    for typed in ("", "170\n", "\n\n"):
        assert "Prediction" not in nearkin("ask m.nearkin", typed=typed).out


def test_ask_takes_the_path_of_a_picture(nearkin, digit_model):
    result = nearkin("ask d.nearkin", typed="absent.png\n'b/one.png' \nblank.png\n")
    assert result.err.count("absent.png") == 2
    assert "Prediction: 6" in result.out and "train.npz" in result.out
    assert "Prediction: blank" in result.out
