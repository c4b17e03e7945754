import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from faker import Faker

import sgm_jax
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.columns.identifiers import fit_identifier_type
from sgm_jax.data.columns.inference import infer_type

RNG = np.random.default_rng(0)
LOCALES = [
    *("en_US", "de_DE", "fr_FR", "es_MX", "pt_BR", "pl_PL", "tr_TR"),
    *("ru_RU", "el_GR", "ar_AA", "hi_IN", "th_TH", "zh_CN", "ja_JP", "ko_KR"),
]


def faked(method, locale="en_US", count=60):
    fake = Faker(locale)
    fake.seed_instance(0)
    return [getattr(fake, method)() for _ in range(count)]


def invented(count=60):
    """Words in no list."""
    syllables = ["bra", "ke", "zul", "fo", "nim", "dra", "qui", "vex"]
    return ["".join(RNG.choice(syllables, 4)).title() for _ in range(count)]


def form_of(name, distinct, dtype=None, **options):
    return infer_type(pd.Series(RNG.permutation(np.repeat(distinct, 10)), name=name, dtype=dtype), **options)


def is_personal(column_type):
    return column_type.kind == "identifier" and column_type.personal


@pytest.mark.parametrize("locale", LOCALES)
@pytest.mark.parametrize("method", ["name", "first_name", "last_name", "address", "phone_number"])
def test_people_are_found_in_any_language_under_a_neutral_heading(method, locale):
    assert is_personal(form_of("column_3", faked(method, locale)))


@pytest.mark.parametrize(
    "method",
    ["email", "user_name", "iban", "credit_card_number", "ipv4", "ipv6", "mac_address", "ssn", "street_address"],
)
def test_contacts_and_accounts_are_found_by_their_values(method):
    assert is_personal(form_of("column_3", faked(method)))


@pytest.mark.parametrize(
    "cells",
    [
        [name.upper() for name in faked("name")],
        [name.lower() for name in faked("last_name")],
        [f"{last}, {first}" for first, last in zip(faked("first_name"), faked("last_name"), strict=True)],
        [f"{first[0]}. {last}" for first, last in zip(faked("first_name"), invented(), strict=True)],
        [f"{first} {last}" for first, last in zip(invented(), invented(), strict=True)],
        ["Ngozi Adeyemi", "Piotr Wisniewski", "Unassigned", "Helen Park"],
        [f"https://social.test/{name}" for name in faked("user_name")],
        [f"https://shop.test/users/{k}/orders" for k in range(8)],
        [f"Patient {k}" for k in range(8)],
        faked("ssn", "it_IT", 8),
        faked("pesel", "pl_PL", 8),
        [int(number) for number in faked("credit_card_number") if len(number) == 15],
        [2_125_550_000 + 7919 * k % 9000 for k in range(30)],
    ],
)
def test_other_spellings_are_found_too(cells):
    assert is_personal(form_of("column_3", cells))


@pytest.mark.parametrize(
    "name", ["name_last", "lname", "Nachname", "Name of patient", "nombre_cliente", "CUSTNAME", "Фамилия", "客户姓名"]
)
@pytest.mark.parametrize("count", [6, 60])
def test_a_heading_marks_names_that_no_list_has(name, count):
    assert is_personal(form_of(name, invented(count)))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("address_line_1", [f"The {word} House" for word in invented(8)]),
        ("phone_home", RNG.integers(10**6, 10**7, 12)),
        ("Telefonnummer", RNG.integers(10**9, 10**10, 4).astype(float)),
        ("patient_id", np.arange(8)),
        ("EmpID", RNG.integers(1, 9000, 50)),
        ("Kundennr", [f"K{k}" for k in range(9)]),
        ("approved_by", [word.lower() for word in invented()]),
    ],
)
def test_a_heading_marks_other_personal_columns(name, cells):
    assert is_personal(form_of(name, cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", faked("sentence")),
        ("x", faked("paragraph", "ru_RU")),
        ("x", faked("paragraph", "zh_CN")),
        ("x", faked("paragraph", "th_TH")),
        ("notes", [f"left {word} at the door" for word in invented()]),
        ("reason", [f"it came late from {word} again" for word in invented(90)]),
        ("x", faked("uuid4", count=5)),
        ("order_id", np.arange(50)),
        ("x", np.arange(1000, 1120)),
        ("x", np.arange(4711, 4830)),
        ("x", RNG.integers(10**11, 10**12, 8)),
    ],
)
def test_texts_and_records_are_identifiers_but_not_personal(name, cells):
    column_type = form_of(name, cells)
    assert column_type.kind == "identifier" and not column_type.personal


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("postal_address", "address"),
        ("pickup_location", "street_address"),
        ("source", "ipv4"),
        ("value", "first_name"),
        ("field_3", "last_name"),
        ("vendor", "name"),
        ("category", "email"),
    ],
)
def test_a_harmless_heading_hides_nobody(name, method):
    assert is_personal(form_of(name, faked(method)))


@pytest.mark.parametrize("dtype", ["str", object, "category", pd.ArrowDtype(pa.string()), "string[python]"])
@pytest.mark.parametrize("kind", [None, "category"])
def test_neither_a_dtype_nor_a_kind_stores_names(dtype, kind):
    assert is_personal(form_of("x", faked("name", count=8), dtype, kind=kind))


@pytest.mark.parametrize("kind", ["category", "number"])
def test_a_kind_does_not_store_phone_numbers(kind):
    assert is_personal(form_of("mobile", RNG.integers(10**9, 10**10, 30), kind=kind))


def test_a_kind_overrides_a_guess_at_a_record():
    assert form_of("batch_id", np.arange(50), kind="category").kind == "category"


def test_a_public_column_is_never_an_identifier():
    assert form_of("email", ["a@shop.test", "b@shop.test"], public=True).levels == ("a@shop.test", "b@shop.test")
    assert form_of("patient_id", np.arange(50), public=True).kind != "identifier"


@pytest.mark.parametrize(
    "cells",
    [
        ["San Jose", "Santa Clara", "Fremont"],
        ["Austin", "Charlotte", "Madison", "Eugene", "Irving"],
        ["Georgia", "Jordan", "Chad", "Mali"],
        ["Dr Pepper", "Earl Grey", "Bloody Mary", "Ginger Ale"],
        ["Ford", "Mercedes", "Suzuki", "Skoda"],
        ["Brown", "Green", "White", "Rose", "Amber"],
        ["April", "May", "June"],
        ["Mr", "Mrs", "Miss", "Dr"],
        ["Crohn's disease", "Hodgkin lymphoma", "MS relapsing", "Bell palsy"],
        ["I would rather not say anything about that.", "Yes, but only when I am travelling for work.", "Never."],
        ["10000-19999", "20000-29999", "30000-39999"],
        ["1 bedroom flat", "2 bedroom flat", "3 bedroom flat"],
        ["1.2.0", "1.10.3", "2.0.41"],
        ["/home", "/cart", "/products/tea", "/help"],
        ["北京", "上海", "广州", "高雄"],
        ["白菜", "牛奶", "面包", "苹果", "毛巾"],
        [f"{year}Q{quarter}" for year in range(2010, 2020) for quarter in range(1, 5)],
        [f"Product {k}" for k in range(100, 160)],
        [f"Chronic disease of the {word.lower()} gland without complications" for word in invented()],
        faked("job", count=200),
        faked("job", "de_DE"),
        faked("country", count=200),
        faked("country", "ru_RU"),
        faked("color_name"),
        faked("city_name", "de_DE"),
        faked("state"),
    ],
)
def test_ordinary_categories_keep_every_level_under_a_neutral_heading(cells):
    column_type = form_of("column_3", cells)
    assert column_type.kind == "category" and set(column_type.levels) == set(cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("phone", ["yes", "no"]),
        ("phone", ["iPhone 12", "Galaxy S21", "Pixel 7", "Nokia 3310"]),
        ("email", ["opened", "bounced", "ignored", "clicked"]),
        ("address", ["U", "R"]),
        ("customer", ["new", "returning", "business"]),
        ("email_domain", [f"{word.lower()}.test" for word in invented()]),
        ("product_name", [f"{first} {last}" for first, last in zip(invented(), invented(), strict=True)]),
        ("name", [f"{size} {food}" for size in ("Small", "Large", "Family") for food in faked("word", count=12)]),
        ("county", ["Adams", "Allen", "Clark", "Harris", "Jefferson", "Monroe"]),
        ("sku", [f"SKU-{k:05d}" for k in range(80)]),
        ("diagnosis", [f"Fracture of the shaft of bone {word}, first encounter" for word in invented()]),
    ],
)
def test_a_heading_neither_overrides_plain_values_nor_destroys_things(name, cells):
    column_type = form_of(name, cells)
    assert column_type.kind == "category" and set(column_type.levels) == set(cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", np.arange(1624, 2024)),
        ("x", np.repeat(np.arange(1950, 2020), 8)),
        ("x", RNG.normal(1013, 9, 3000).round()),
        ("x", RNG.integers(980, 1041, 3000)),
        ("x", RNG.poisson(1100, 3000)),
        ("x", RNG.integers(1000, 5000, 40_000)),
        ("price", RNG.integers(1000, 1120, 3000)),
        ("age", np.arange(18, 90)),
        ("child_num", RNG.poisson(1, 300)),
        ("doctor", RNG.geometric(0.4, 300) - 1),
    ],
)
def test_amounts_years_and_counts_are_numbers(name, cells):
    assert infer_type(pd.Series(cells, name=name)).kind == "number"


@pytest.mark.parametrize(
    "stray", ["ann@real.test", "ask ann@real.test", "+44 20 7946 0958", "call 212-555-0147", "2125550147", "10.2.3.77"]
)
def test_a_stray_contact_is_left_out_of_the_levels(stray):
    assert form_of("channel", ["web", "shop", "post", stray]).levels == ("post", "shop", "web")


@pytest.mark.parametrize(
    "cells",
    [
        ["Name 1", "xName 2", "John Smith", "Mary Jones", "Anna Weber"],
        [3, 10**18 + 1, 10**18 + 2],
        np.array([1, 99_999_990], "float32"),
        np.array([1, 100], "int8"),
        ["7", "0012", "100000000000000000000"],
    ],
)
def test_surrogates_are_distinct_and_equal_no_real_cell(cells):
    real = pd.Series(cells, name="name")
    column_type = fit_identifier_type(real, "a test")
    column_type = column_type.holding(column_type.start + 500)
    written = column_type.written(np.arange(500), RNG).astype(column_type.dtype)
    assert written.is_unique and set(written).isdisjoint(real)


@pytest.mark.parametrize("unit", ["y", "1", "a@", "1 ", "1-", "a.", "漢", "/a", "1:", "Ann "])
def test_very_long_cells_take_little_time(unit):
    describe_columns(pd.DataFrame({"b": faked("name")}), Hints())
    frame = pd.DataFrame({"b": ["x", "w", "z"] * 9 + [unit * (100_000 // len(unit)) + end for end in "!?"]})
    start = time.process_time()
    describe_columns(frame, Hints())
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("file", "identifiers"),
    [
        ("titanic.csv", {"name", "ticket"}),
        ("compas.csv", {"id", "name", "first", "last", "c_case_number", "r_case_number", "vr_case_number"}),
        ("HRDataset_v14.csv", {"Employee_Name", "EmpID", "ManagerName", "ManagerID"}),
        ("taxis.csv", set()),
    ],
)
def test_real_files_have_just_their_identifiers_found(real_data, file, identifiers):
    columns, _ = describe_columns(sgm_jax.read(real_data(file)), Hints())
    assert {column.name for column in columns if column.type.kind == "identifier"} == identifiers


@pytest.mark.parametrize(
    "pattern",
    ["{0} {1} (1{2})", "1{2} - {0} {1}", "{0}{1}", "{1}/{0}", "Transfer to {0} {1}", "{0}_{1}_CV.pdf", "CORP\\{1}"],
)
@pytest.mark.parametrize("count", [15, 60])
def test_names_are_found_among_other_text(pattern, count):
    people = zip(faked("first_name", count=count), faked("last_name", "en_GB", count), range(count), strict=True)
    assert is_personal(form_of("column_3", [pattern.format(*person) for person in people]))


@pytest.mark.parametrize("heading", ["mothers_name", "therapist", "Sachbearbeiter", "assigned_to", "team_lead", "user"])
@pytest.mark.parametrize("count", [12, 60])
def test_unusual_names_are_found_under_a_persons_heading(heading, count):
    assert is_personal(form_of(heading, invented(count)))


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("Kaufpreis", "number"), ("bonus", "number"), ("homezip", "category"), ("subaccount", "identifier")],
)
def test_a_compound_heading_goes_by_its_ending(heading, kind):
    assert form_of(heading, np.random.default_rng(0).integers(30_000, 99_999, 120)).kind == kind


def test_repeated_amounts_that_bunch_together_are_numbers():
    assert form_of("column_3", np.random.default_rng(0).normal(60_000, 9000, 300).astype(int)).kind == "number"


def test_versions_are_not_phone_numbers():
    assert form_of("column_3", ["10.0.19041.1", "10.0.22000.3", "6.1.7601.2", "10.0.18363.9"]).kind == "category"


@pytest.mark.parametrize("form", ["Ward {}", "ward {}", "{} Hall", "Lane-{}", "Marina {}"])
def test_a_lettered_list_is_no_list_of_people(form):
    levels = np.array([form.format(letter) for letter in "ABCDEFGHIJKL"])
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"place": rng.choice(levels, 600), "x": rng.normal(size=600)})
    assert describe_columns(frame, Hints())[0][0].type.kind == "category"
