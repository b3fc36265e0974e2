"""Each problem's dynamics, stated once, and the Gymnasium environments made from them."""
