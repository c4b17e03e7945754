"""The default recipe for series: the row model, with the rows so far as its context.

A sequence's first row is drawn as a table's is, and each later one by the recursion. In the order to read them:

    channels, channel_codec     a changing field as a level or a step, on the host and inside a compiled loop
    history, seasons, features  what is remembered of the past, and what the networks are shown of it
    recursion                   one step: read the past, draw a row, remember it
    sequences, rollout          sequences as arrays, and the one request by which any of their cells are drawn
    model                       sampling, with `forecasting`, `imputation` and `likelihood` for real rows
    fitting                     sizing it all to the data, then `training` and `calibration`
"""
