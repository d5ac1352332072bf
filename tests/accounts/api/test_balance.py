def test_the_balance_is_a_number_with_a_decimal_point(api):
    response = api.get("balance")

    expected = f'{{"success":true,"data":{{"account_id":{api.account.pk},"balance":1000.0}}}}'
    assert response.content.decode() == expected
